// The request as a line for a shell, and copying.

import { element } from "./elements.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// `source` is a sample's address. A key is hidden on the screen, and whole in the copy.
export function curlLine({ name, source }, url, key) {
  const header = key ? ` -H ${quoted(`Authorization: Bearer ${key}`)}` : "";
  const send = `curl${header} --data-binary ${quoted(source ? "@-" : `@${name}`)} ${quoted(url)}`;
  return source ? `curl -s ${quoted(source)} | ${send}` : send;
}

// The clipboard API is absent on plain HTTP, except on localhost.
export async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    const scratch = element("textarea", { value: text });
    button.after(scratch);
    scratch.select();
    button.textContent = document.execCommand("copy") ? "Copied" : "This browser will not copy";
    scratch.remove();
    button.focus();
  }
}

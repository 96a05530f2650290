// From a photo and the options to a request, and from its answer to the page.

import { showTags } from "./tags.js";
import { dim, showWords } from "./words.js";

const byId = (id) => document.getElementById(id);
const options = byId("options");
let photo = null;
let key = "";
let pending = null;

async function call(path, request = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  let response;
  try {
    response = await fetch(path, { ...request, headers });
  } catch {
    throw new Error("The service did not answer. Check that it is running, and try again.");
  }
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (response.status === 401) {
    byId("key-form").hidden = false;
    byId("key").focus();
    throw new Error(key ? "That key is wrong." : "");
  }
  throw new Error(body?.detail ?? `The service answered with status ${response.status}.`);
}

function report(error) {
  byId("error").textContent = error.message;
}

async function listModels() {
  const { models } = await call("models");
  if (!models.length) setTimeout(() => listModels().catch(report), 1000); // still loading
  const chosen = options.model.value;
  const names = models.map(({ name }) => name);
  if (names.join("/") === [...options.model.options].map(({ value }) => value).join("/")) return;
  options.model.replaceChildren(
    ...models.map((each) => {
      const selected = names.includes(chosen) ? each.name === chosen : each.default;
      return new Option(`${each.name} (${each.language})`, each.name, false, selected);
    }),
  );
}

function take(file) {
  if (!file) return;
  photo = file;
  URL.revokeObjectURL(byId("photo").src);
  byId("photo").src = URL.createObjectURL(file);
  byId("photo").alt = file.name;
  byId("stage").hidden = false;
  caption();
}

async function caption() {
  if (!photo) return;
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const given = [...new FormData(options)].filter(([, value]) => value);
  const url = new URL(`caption?${new URLSearchParams(given)}`, location.href);
  showCommand(url);
  dim();
  byId("result").hidden = true;
  byId("error").textContent = "";
  byId("status").classList.remove("unseen");
  byId("status").textContent = "Writing a caption…";
  try {
    show(await call(url, { method: "POST", body: photo.slice(), signal }));
  } catch (error) {
    if (signal.aborted) return;
    byId("status").textContent = "";
    byId("stage").hidden = byId("photo").hidden;
    byId("no-preview").hidden = true;
    report(error);
  }
}

function show(result) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  showWords(result);
  showTags(result);
  setShape(result.image.width, result.image.height);
  byId("photo").alt = result.caption;
  byId("confidence").textContent = percent(result.confidence);
  byId("meter").value = result.confidence;
  byId("warning").hidden = !result.low_confidence;
  byId("others").hidden = !result.alternatives.length;
  byId("alternatives").replaceChildren(
    ...result.alternatives.map((other) => {
      const textContent = `${other.caption} (${percent(other.confidence)})`;
      return Object.assign(document.createElement("li"), { textContent, lang: result.model.language });
    }),
  );
  byId("copy").textContent = "Copy caption";
  byId("result").hidden = false;
  byId("status").classList.add("unseen"); // a screen reader still says it
  byId("status").textContent = result.caption + (result.low_confidence ? " Low confidence." : "");
}

function setShape(width, height) {
  byId("stage").style.setProperty("--shape", width / height);
}

function showCommand(url) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const header = key ? ' -H "Authorization: Bearer $SWINCAP_API_KEY"' : "";
  byId("curl").textContent = `curl${header} --data-binary ${quoted(`@${photo.name}`)} ${quoted(url.href)}`;
  byId("command").hidden = false;
}

// The clipboard API is absent on plain HTTP, except on localhost.
async function copy() {
  try {
    await navigator.clipboard.writeText(byId("photo").alt);
    byId("copy").textContent = "Copied";
  } catch {
    const scratch = Object.assign(document.createElement("textarea"), { value: byId("photo").alt });
    byId("copy").after(scratch);
    scratch.select();
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "This browser will not copy";
    scratch.remove();
    byId("copy").focus();
  }
}

for (let count = 1; count <= 10; count++) {
  options.beam_size.add(new Option(count, count));
  options.num_captions.add(new Option(count - 1, count, false, count === 3));
}
for (const count of [0, 5, 10, 20, 50]) options.tags.add(new Option(count, count, false, count === 5));
for (const event of ["load", "error"]) {
  byId("photo").addEventListener(event, ({ target }) => {
    target.hidden = event === "error";
    byId("no-preview").hidden = !target.hidden || byId("stage").hidden;
    if (!target.hidden) setShape(target.naturalWidth, target.naturalHeight);
  });
}
for (const button of byId("samples").children) {
  button.addEventListener("click", async () => {
    const { src } = button.firstElementChild;
    try {
      take(new File([await (await fetch(src)).blob()], src.split("/").pop()));
    } catch {
      report(new Error("The service did not send the sample. Check that it is running."));
    }
  });
}
byId("file").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}
addEventListener("paste", (event) => take(event.clipboardData.files[0]));
options.addEventListener("change", caption);
options.model.addEventListener("focus", () => listModels().catch(report));
byId("copy").addEventListener("click", copy);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  key = byId("key").value.trim().replace(/[^ -~]/g, "?"); // a header takes ASCII alone
  byId("key-form").hidden = true;
  byId("error").textContent = "";
  listModels().then(caption, report);
});
listModels().catch(report);

// Files that are dropped anywhere on the page.

import { report } from "./errors.js";

// `take` gets a drop that holds files or folders. It must read the drop before it awaits anything.
export function onDrop(take) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      const { types } = event.dataTransfer;
      const hasFiles = types.includes("Files");
      if (!hasFiles && event.target.matches?.("textarea, input")) return; // text for a field
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type !== "drop") return;
      if (hasFiles) return take(event.dataTransfer);
      const what = types.includes("text/uri-list") ? "a link, and the service fetches none" : "text";
      report(new Error(`That is ${what}. Save the picture, and drop the file.`));
    });
  }
}

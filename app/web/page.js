// From a photo and the options to a request, and from its answer to the page.

import { copy, curlLine } from "./command.js";
import { access, call, callWhenReady } from "./service.js";
import { showTags } from "./tags.js";
import { dim, showWords } from "./words.js";

const byId = (id) => document.getElementById(id);
const options = byId("options");
let photo = null; // its file, its name, and whether it was pasted or the address of its sample
let pending = null;

function report(error) {
  if (error.code === "unauthorized") {
    byId("key-form").hidden = false;
    byId("key-error").textContent = access.key ? "That key is wrong." : "";
    byId("key").focus();
  } else {
    byId("error").textContent = error.message;
    byId("error").scrollIntoView({ block: "nearest" });
  }
}

async function listModels() {
  const { models } = await (await call("models")).json();
  if (!models.length) setTimeout(() => listModels().catch(report), 1000); // still loading
  const chosen = options.model.value;
  const names = models.map(({ name }) => name);
  if (names.join("/") === [...options.model.options].map(({ value }) => value).join("/")) return;
  const languages = new Intl.DisplayNames("en", { type: "language" });
  options.model.replaceChildren(
    ...models.map((each) => {
      const selected = names.includes(chosen) ? each.name === chosen : each.default;
      const language = /^[a-z]{2,3}$/.test(each.language) ? languages.of(each.language) : each.language;
      return new Option(`${each.name} (${language})`, each.name, false, selected);
    }),
  );
}

function take(file, origin = {}) {
  if (!file) return;
  photo = { file, name: file.name, ...origin };
  showPicture(file);
  byId("photo").alt = file.name;
  byId("stage").hidden = false;
  scrollTo(0, 0); // on a phone, the buttons are below the result
  caption();
}

function showPicture(blob) {
  URL.revokeObjectURL(byId("photo").src);
  byId("photo").src = URL.createObjectURL(blob);
}

// Browsers turn a JPEG as the service does. Other formats they may turn otherwise, or not show.
async function showAsRead(signal) {
  const own = photo;
  const [first, second] = new Uint8Array(await own.file.slice(0, 2).arrayBuffer());
  if (own.asRead || (first === 0xff && second === 0xd8 && !byId("photo").hidden)) return;
  const read = await (await call("web/preview", { method: "POST", body: own.file.slice(), signal })).blob();
  own.asRead = true;
  if (own === photo) showPicture(read);
}

function address() {
  const given = [...new FormData(options)].filter(([, value]) => value);
  return new URL(`caption?${new URLSearchParams(given)}`, location.href).href;
}

async function caption() {
  const [beam, count] = [options.beam_size.value, options.num_captions.value].map(Number);
  byId("widened").hidden = count <= (beam || 3);
  byId("widened").textContent = `Alternatives widen the beam to ${count}, which can change the caption.`;
  if (!photo) return;
  pending?.abort();
  const { signal } = (pending = new AbortController());
  showCommand();
  dim();
  byId("result").hidden = byId("tag-box").hidden = true;
  byId("error").textContent = "";
  byId("status").classList.remove("unseen");
  byId("status").textContent = "Writing a caption…";
  const onWait = () => (byId("status").textContent = "The model is loading. The first time takes a minute or two…");
  try {
    const response = await callWhenReady(address(), { method: "POST", body: photo.file.slice(), signal }, onWait);
    show(await response.json());
    await showAsRead(signal).catch(() => {}); // the browser's own picture stays
  } catch (error) {
    if (signal.aborted) return;
    byId("status").textContent = "";
    byId("stage").hidden = byId("photo").hidden;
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
  byId("result").hidden = byId("stage").hidden = false;
  byId("status").classList.add("unseen"); // a screen reader still says it
  byId("status").textContent = result.caption + (result.low_confidence ? " Low confidence." : "");
}

function setShape(width, height) {
  byId("stage").style.setProperty("--shape", width / height);
}

function showCommand() {
  byId("curl").textContent = curlLine(photo, address(), access.key && "••••");
  byId("copy-curl").textContent = "Copy command";
  byId("save").hidden = !photo.pasted;
  URL.revokeObjectURL(byId("save-link").href);
  Object.assign(byId("save-link"), { href: URL.createObjectURL(photo.file), download: photo.name });
  byId("command").hidden = false;
}

function takeDropped({ files, items, types }) {
  if (items[0]?.webkitGetAsEntry()?.isDirectory) {
    report(new Error("That is a folder. Drop one photo, or use the command swincap caption."));
  } else if (files.length) {
    take(files[0]);
  } else {
    const what = types.includes("text/uri-list") ? "a link, and the service fetches none" : "text";
    report(new Error(`That is ${what}. Save the picture, and drop the file.`));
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
    if (!target.hidden && !photo.asRead) setShape(target.naturalWidth, target.naturalHeight);
  });
}
for (const button of byId("samples").children) {
  button.addEventListener("click", async () => {
    const { src } = button.firstElementChild;
    try {
      take(new File([await (await fetch(src)).blob()], src.split("/").pop()), { source: src });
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
    if (type === "drop") takeDropped(event.dataTransfer);
  });
}
addEventListener("paste", (event) => take(event.clipboardData.files[0], { pasted: true }));
options.addEventListener("change", caption);
options.model.addEventListener("focus", () => listModels().catch(report));
byId("copy").addEventListener("click", ({ target }) => copy(byId("photo").alt, target));
byId("copy-curl").addEventListener("click", ({ target }) => copy(curlLine(photo, address(), access.key), target));
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  access.key = byId("key").value.trim().replace(/[^ -~]/g, "?"); // a header takes ASCII alone
  byId("key-form").hidden = true;
  byId("error").textContent = "";
  listModels().then(caption, report);
});
listModels().catch(report);

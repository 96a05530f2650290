// The main page: from a photo and the options to a request, and from its answer to the screen.

import { hideAnswer, showAnswer } from "./answer.js";
import { copy, curlLine } from "./command.js";
import { onDrop } from "./drops.js";
import { byId } from "./elements.js";
import { clearError, report } from "./errors.js";
import { LOADING, listModels, mayUseModel, noteAnswer } from "./models.js";
import { address, onOptions } from "./options.js";
import { browserShowsAsRead, previewOf } from "./preview.js";
import { access, isLoading, sendUntilTaken } from "./service.js";

let photo = null; // its file, its name, and whether it was pasted or the address of its sample
let pending = null;

function take(file, origin = {}) {
  if (!file) return;
  photo = { file, name: file.name, ...origin };
  showPicture(file);
  byId("photo").alt = file.name;
  byId("view").hidden = false;
  scrollTo(0, 0); // on a phone, the buttons are below the result
  caption();
}

function showPicture(blob) {
  URL.revokeObjectURL(byId("photo").src);
  byId("photo").src = URL.createObjectURL(blob);
}

async function showAsRead(signal) {
  const own = photo;
  if (own.asRead || ((await browserShowsAsRead(own.file)) && !byId("photo").hidden)) return;
  const read = await previewOf(own.file, signal);
  own.asRead = true;
  if (own === photo) showPicture(read);
}

async function caption() {
  if (!photo) return;
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const url = address();
  showCommand(url);
  hideAnswer();
  clearError();
  if (!mayUseModel()) return say(`Press “${byId("load").textContent}” for a caption, or choose another model.`);
  say("Writing a caption…");
  const shouldWait = (error) => {
    if (isLoading(error)) say(LOADING);
    return isLoading(error);
  };
  try {
    show(await (await sendUntilTaken(url, photo.file, signal, shouldWait)).json());
    await showAsRead(signal).catch(() => {}); // the browser's own picture stays
  } catch (error) {
    if (signal.aborted) return;
    say("");
    byId("view").hidden = byId("photo").hidden;
    report(error, caption);
  }
}

function show(answer) {
  showAnswer(answer);
  noteAnswer(answer);
  setShape(answer.image.width, answer.image.height);
  byId("photo").alt = answer.caption;
  byId("view").hidden = false;
  say(answer.caption + (answer.low_confidence ? " Low confidence." : ""), { isSeen: false });
}

// A screen reader says the status even when it is not seen.
function say(status, { isSeen = true } = {}) {
  byId("status").classList.toggle("unseen", !isSeen);
  if (byId("status").textContent !== status) byId("status").textContent = status;
}

function setShape(width, height) {
  byId("stage").style.setProperty("--shape", width / height);
}

function showCommand(url) {
  byId("curl").textContent = curlLine(photo, url, access.key && "••••");
  byId("copy-curl").textContent = "Copy command";
  byId("copy-curl").onclick = ({ target }) => copy(curlLine(photo, url, access.key), target);
  byId("save").hidden = !photo.pasted;
  URL.revokeObjectURL(byId("save-link").href);
  Object.assign(byId("save-link"), { href: URL.createObjectURL(photo.file), download: photo.name });
  byId("command").hidden = false;
}

async function takeSample(source) {
  clearError();
  try {
    take(new File([await (await fetch(source)).blob()], source.split("/").pop()), { source });
  } catch {
    report(new Error("The service did not send the sample. Check that it is running."), () => takeSample(source));
  }
}

for (const event of ["load", "error"]) {
  byId("photo").addEventListener(event, ({ target }) => {
    target.hidden = event === "error";
    if (!target.hidden && !photo.asRead) setShape(target.naturalWidth, target.naturalHeight);
  });
}
for (const button of byId("samples").children) {
  button.addEventListener("click", () => takeSample(button.firstElementChild.src));
}
byId("file").addEventListener("change", ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
onDrop(({ files, items }) => {
  if (!items[0].webkitGetAsEntry()?.isDirectory) return take(files[0]);
  report(new Error("That is a folder. Drop one photo here, or drop the folder on the page “Review many photos”."));
});
addEventListener("paste", ({ target, clipboardData }) => {
  // A word processor copies a picture of its text along with the text.
  const isForAField = target.matches?.("input") && clipboardData.types.includes("text/plain");
  if (!isForAField) take(clipboardData.files[0], { pasted: true });
});
byId("copy").addEventListener("click", ({ target }) => copy(byId("photo").alt, target));
onOptions(caption);
listModels();

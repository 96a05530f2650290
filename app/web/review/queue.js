// The photos that wait for a caption and a thumbnail. A photo that has a row gets the thumbnail alone.

import { report } from "../errors.js";
import { chosenModel, mayUseModel, noteAnswer } from "../models.js";
import { isLoading, sendUntilTaken } from "../service.js";
import { matchPaths } from "./names.js";
import { addRow, changeRow, idOf, rows } from "./rows.js";
import { UNREADABLE, skip } from "./skipped.js";
import { keepThumbnail, makeThumbnail } from "./thumbnails.js";

const AT_ONCE = 3; // which leaves the service, and the browser's connections, free for other work
const waiting = new Set(); // of `{ file, path, name }`, where `name` is its row's `file`
const started = new Set(); // those of the waiting photos that are being worked on
let stopping = new AbortController();
let [finished, isPaused, isModelLoading] = [0, false, false];

// It sends "change" whenever `progress` would say something new.
export const queue = new EventTarget();

export function progress() {
  return { finished, left: waiting.size, isModelLoading, isHeld: !started.size };
}

export function addPhotos(photos) {
  const sizes = new Map([...waiting].map(({ path, file }) => [path, file.size]));
  for (const photo of photos) {
    const size = sizes.get(photo.path) ?? rows.get(idOf(photo.path))?.size;
    if (size !== undefined && size !== photo.file.size) {
      skip(photo.path, "Another photo here has this name. Rename it, or add the folder that holds it.");
    } else if (!sizes.has(photo.path)) {
      sizes.set(photo.path, photo.file.size);
      waiting.add({ ...photo, name: photo.path });
    }
  }
  findRows();
  resume();
}

// Gives each waiting photo the name of the row that it belongs to, if there is one.
function findRows() {
  const sizes = new Map([...waiting].map(({ path, file }) => [path, file.size]));
  const isSameSize = (path, name) => [undefined, sizes.get(path)].includes(rows.get(idOf(name)).size);
  const names = matchPaths(sizes.keys(), [...rows.values()].map(({ file }) => file), isSameSize);
  for (const photo of waiting) photo.name = names.get(photo.path) ?? photo.name;
}

export function resume() {
  isPaused = false;
  startMore();
}

export function clearQueue() {
  stopping.abort();
  stopping = new AbortController();
  waiting.clear();
  started.clear();
  resume();
}

function startMore() {
  for (const photo of waiting) {
    if (isPaused || started.size === AT_ONCE) break;
    if (!started.has(photo) && (mayUseModel() || rows.has(idOf(photo.name)))) attempt(photo, stopping.signal);
  }
  queue.dispatchEvent(new Event("change"));
  if (!waiting.size) finished = 0;
}

async function attempt(photo, signal) {
  started.add(photo);
  const error = await finish(photo, signal).catch((failure) => failure);
  if (signal.aborted) return;
  started.delete(photo);
  waiting.delete(photo);
  isModelLoading = false;
  if (!error) {
    finished++;
  } else if (["NotFoundError", "NotReadableError"].includes(error.name)) {
    skip(photo.path, UNREADABLE);
  } else if (error.isFileAtFault || error.code === "inference_failed") {
    skip(photo.path, error.message);
  } else {
    waiting.add(photo); // at the back, so that one photo cannot hold up the others for good
    isPaused = true;
    report(error, resume);
  }
  startMore();
}

async function finish(photo, signal) {
  const query = new URLSearchParams({ attention: false, ...(chosenModel() && { model: chosenModel().name }) });
  const thumbnail = await makeThumbnail(photo.file, signal);
  const answer = rows.has(idOf(photo.name)) ? null : await caption(`caption?${query}`, photo.file, signal);
  signal.throwIfAborted();
  const { name, file } = photo;
  await keepThumbnail(name, thumbnail);
  signal.throwIfAborted();
  // A review file may have brought a row for this photo in the meantime, and that row stands.
  if (!rows.has(idOf(name))) {
    const { caption: draft, confidence, model } = answer;
    addRow(idOf(name), { file: name, caption: draft, draft, confidence, digest: model.digest, size: file.size });
  } else {
    for (let place = 0; rows.has(idOf(name, place)); place++) changeRow(rows.get(idOf(name, place)), { size: file.size });
  }
}

async function caption(path, file, signal) {
  const shouldWait = (error) => {
    isModelLoading = isLoading(error);
    queue.dispatchEvent(new Event("change"));
    return isModelLoading || error.code === "overloaded";
  };
  const answer = await (await sendUntilTaken(path, file, signal, shouldWait)).json();
  noteAnswer(answer);
  return answer;
}

// A small copy of each photo, by its row's `file`. They are kept in IndexedDB, to outlast a reload.

import { browserShowsAsRead, previewOf } from "../preview.js";

const STORE = "thumbnails";
const worker = new Worker(new URL("shrinking.js", import.meta.url));
const unstored = new Map(); // those that the browser would not keep
const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open(`swincap ${location.pathname}`);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
}).catch(() => null);

export async function makeThumbnail(file, signal) {
  const own = (await browserShowsAsRead(file)) && (await shrink(file));
  return own || previewOf(file, signal);
}

export const keepThumbnail = (name, picture) =>
  inStore("readwrite", (store) => store.put(picture, name)).catch(() => unstored.set(name, picture));

export const thumbnailOf = async (name) =>
  unstored.get(name) ?? inStore("readonly", (store) => store.get(name)).catch(() => undefined);

export function clearThumbnails() {
  unstored.clear();
  return inStore("readwrite", (store) => store.clear()).catch(() => {});
}

// It gives null for a picture that the browser cannot read.
function shrink(picture) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage(picture, [port2]);
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      resolve(data);
    };
  });
}

async function inStore(mode, ask) {
  const transaction = (await database).transaction(STORE, mode);
  const request = ask(transaction.objectStore(STORE));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

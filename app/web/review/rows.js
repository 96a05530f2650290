// The rows under review. Each change is written to the browser's local storage at once, under a key
// of the row's own. So a reload loses nothing, and two tabs do not write over each other's rows.
//
// A row has the review file's cells: `file`, `caption`, `mark`, `confidence`, `draft` (the model's
// caption), `digest` and `added` (any further columns). It also has an `id`, its photo's `size` in
// bytes once the page has a picture of it, and `others`, the versions that opened files had of it.

const PREFIX = `swincap ${location.pathname} `; // one host may have several services, each under a path
const unsaved = new Set();

export const rows = new Map();

// It sends "change" with the row as its detail, and "clear" when all rows have gone.
export const changes = new EventTarget();

export const hasUnsavedRows = () => unsaved.size > 0;

// A row with no confidence counts as the least sure.
export const leastSureFirst = (one, other) =>
  (one.confidence ?? -1) - (other.confidence ?? -1) || (one.id < other.id ? -1 : 1);

// A file may give a photo several captions, and `place` counts them from 0.
export const idOf = (file, place = 0) => `${file} ${place}`;

export function addRow(id, cells) {
  rows.set(id, { id, mark: "", added: [], others: [] });
  changeRow(rows.get(id), cells);
}

export function changeRow(row, values) {
  Object.assign(row, values);
  try {
    localStorage.setItem(PREFIX + row.id, JSON.stringify(row));
    unsaved.delete(row);
  } catch {
    unsaved.add(row);
  }
  changes.dispatchEvent(new CustomEvent("change", { detail: row }));
}

export function clearRows() {
  for (const key of storedKeys()) localStorage.removeItem(key);
  forget();
}

export function loadRows() {
  for (const key of storedKeys()) receive(localStorage.getItem(key));
  addEventListener("storage", ({ key, newValue }) => {
    if (!key?.startsWith(PREFIX)) return;
    if (newValue) changes.dispatchEvent(new CustomEvent("change", { detail: receive(newValue) }));
    else if (rows.size) forget(); // the person started again in another tab
  });
}

function receive(json) {
  const stored = JSON.parse(json);
  rows.set(stored.id, Object.assign(rows.get(stored.id) ?? {}, stored));
  return rows.get(stored.id);
}

function forget() {
  rows.clear();
  unsaved.clear();
  changes.dispatchEvent(new Event("clear"));
}

function storedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  } catch {
    return []; // storage is turned off, which the first change will show
  }
}

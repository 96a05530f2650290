// The rows on the screen. Only those near the window hold a picture, so a long list stays light.

import { byId } from "../elements.js";
import { percent } from "../numbers.js";
import { leastSureFirst, rows } from "./rows.js";
import { APPROVED, LEFT_OUT, isEdited, stateOf } from "./states.js";
import { thumbnailOf } from "./thumbnails.js";

const STATES = {
  unreviewed: "To review",
  approved: "Approved",
  corrected: "Corrected",
  "left-out": "Left out",
  empty: "Write a caption, or leave it out",
};
const list = byId("rows");
const items = new Map(); // by the row's id
const near = new Set();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) near.add(target);
      else near.delete(target);
      showPicture(target);
    }
  },
  { rootMargin: "150% 0px" },
);

export const rowOf = (item) => rows.get(item.dataset.id);

// Draws all the rows afresh, with the least sure first.
export function showAllRows() {
  watcher.disconnect();
  for (const item of near) URL.revokeObjectURL(item.querySelector("img").src);
  near.clear();
  items.clear();
  const all = new DocumentFragment();
  for (const row of [...rows.values()].sort(leastSureFirst)) all.append(newItem(row));
  list.replaceChildren(all);
}

export function showRow(row) {
  if (items.has(row.id)) fill(items.get(row.id), row);
  else list.insertBefore(newItem(row), itemAfter(row));
}

// A new row never goes above the one that the person is working on, where they would miss it.
function itemAfter(row) {
  const current = document.activeElement.closest("#rows li");
  let item = current ? current.nextElementSibling : list.firstElementChild;
  while (item && leastSureFirst(rowOf(item), row) < 0) item = item.nextElementSibling;
  return item;
}

function newItem(row) {
  const item = byId("row").content.firstElementChild.cloneNode(true);
  const [field, state] = [item.querySelector("textarea"), item.querySelector(".state")];
  item.dataset.id = row.id;
  item.querySelector(".file").textContent = row.file;
  item.querySelector("img").alt = `The photo ${row.file}`;
  field.setAttribute("aria-label", `Caption of ${row.file}`);
  field.setAttribute("aria-describedby", (state.id = `state-${items.size}`));
  for (const button of item.querySelectorAll("button")) {
    button.setAttribute("aria-label", `${button.textContent}: ${row.file}`);
  }
  items.set(row.id, item);
  fill(item, row);
  watcher.observe(item);
  return item;
}

function fill(item, row) {
  const part = (selector) => item.querySelector(selector);
  const [state, [other]] = [stateOf(row), row.others];
  // Setting the same text again would move the cursor, and empty the field's undo history.
  if (part("textarea").value !== row.caption) part("textarea").value = row.caption;
  item.dataset.state = state;
  part(".state").textContent = STATES[state] ?? `Marked “${row.mark}”. Approve it, or leave it out`;
  part(".confidence").textContent = row.confidence === null ? "" : `Confidence ${percent(row.confidence)}`;
  part(".draft").textContent = row.draft && isEdited(row) ? `The model wrote: ${row.draft}` : "";
  part("[data-action=approve]").setAttribute("aria-pressed", row.mark === APPROVED);
  part("[data-action=leave-out]").setAttribute("aria-pressed", row.mark === LEFT_OUT);
  part(".other").hidden = !other;
  if (other) part(".other p").textContent = `Another version${other.mark === LEFT_OUT ? ", left out" : ""}: ${other.caption}`;
  if (near.has(item)) showPicture(item);
}

async function showPicture(item) {
  const image = item.querySelector("img");
  if (!near.has(item)) {
    URL.revokeObjectURL(image.src);
    image.removeAttribute("src");
    image.hidden = true;
  } else if (!image.src) {
    const picture = await thumbnailOf(rowOf(item).file);
    if (!near.has(item) || image.src) return;
    if (picture) image.src = URL.createObjectURL(picture);
    image.hidden = !picture;
    image.nextElementSibling.hidden = Boolean(picture);
  }
}

// Correcting, approving and leaving out rows, by keyboard or by their buttons.

import { byId } from "../elements.js";
import { rowOf } from "./list.js";
import { useOtherVersion } from "./merging.js";
import { progress } from "./queue.js";
import { changeRow } from "./rows.js";
import { APPROVED, LEFT_OUT, isTouched } from "./states.js";

const MARKS = { approve: APPROVED, "leave-out": LEFT_OUT };

export function listenForEdits(list) {
  list.addEventListener("input", ({ target }) => changeRow(rowOf(target.closest("li")), { caption: target.value }));
  list.addEventListener("keydown", onKey);
  list.addEventListener("click", onClick);
}

// Typing replaces a caption that is still the model's, and adds to one that a person has worked on.
export function goTo(item, selector = "textarea") {
  if (!item) return;
  const control = item.querySelector(selector);
  control.focus({ preventScroll: true });
  control.setSelectionRange?.(isTouched(rowOf(item)) ? control.value.length : 0, control.value.length);
  item.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  if (event.isComposing || event.keyCode === 229) return; // an input method is using the key
  const item = event.target.closest("li");
  if (event.key === "Escape") {
    byId("download").focus();
  } else if (event.altKey && ["ArrowUp", "ArrowDown"].includes(event.key)) {
    event.preventDefault();
    goTo(event.key === "ArrowUp" ? item.previousElementSibling : item.nextElementSibling);
  } else if (event.key === "Enter" && event.repeat) {
    event.preventDefault(); // a key that is held down would approve rows that no one has seen
  } else if (event.key === "Enter" && event.target.matches("textarea")) {
    event.preventDefault();
    markAndGoOn(item, event.altKey ? LEFT_OUT : APPROVED, "textarea");
  }
}

// A button goes on to the next row's button, so that a phone's keyboard stays closed.
function onClick({ target }) {
  const { action } = target.dataset;
  if (!action) return;
  const item = target.closest("li");
  if (action === "swap") useOtherVersion(rowOf(item));
  else if (rowOf(item).mark === MARKS[action]) changeRow(rowOf(item), { mark: "" });
  else markAndGoOn(item, MARKS[action], `[data-action=${action}]`);
}

function markAndGoOn(item, mark, selector) {
  if (mark === APPROVED && !rowOf(item).caption.trim()) return;
  changeRow(rowOf(item), { mark });
  if (item.nextElementSibling) goTo(item.nextElementSibling, selector);
  else if (!progress().left) byId("download").focus(); // that was the last row
}

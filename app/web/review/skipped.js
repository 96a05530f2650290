// The list of the files that got no row, each with the reason.

import { byId, listItem } from "../elements.js";
import { counted } from "../numbers.js";

export const UNREADABLE = "The browser could not read it. It may have been moved or changed.";

export function skip(path, reason) {
  byId("skipped-files").append(listItem(`${path}: ${reason}`));
  byId("skipped-count").textContent = `${counted(byId("skipped-files").childElementCount, "file")} could not be added`;
  byId("skipped").hidden = false;
}

export function clearSkipped() {
  byId("skipped-files").replaceChildren();
  byId("skipped").hidden = true;
}

// How far the review has come, and what it is waiting for.

import { byId } from "../elements.js";
import { LOADING } from "../models.js";
import { counted } from "../numbers.js";
import { progress } from "./queue.js";
import { hasUnsavedRows, rows } from "./rows.js";
import { stateOf } from "./states.js";

let isDue = false;

// However many rows change, the counting is done once for each frame.
export function showSummary() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function draw() {
  isDue = false;
  const { finished, left, isModelLoading, isHeld } = progress();
  const byState = Map.groupBy(rows.values(), stateOf);
  const [corrected, approved, leftOut] = ["corrected", "approved", "left-out"].map((state) => byState.get(state)?.length ?? 0);
  const missing = [...rows.values()].filter(({ size }) => size === undefined).length;
  byId("clear").hidden = !rows.size && !left;
  byId("steps").hidden = !byId("clear").hidden;
  byId("tools").hidden = byId("keys").hidden = !rows.size;
  byId("unsaved").hidden = !hasUnsavedRows();
  byId("done").textContent = `${(corrected + approved + leftOut).toLocaleString("en")} of ${rows.size.toLocaleString("en")} reviewed`;
  byId("counts").textContent = `${corrected} corrected, ${approved} approved, ${leftOut} left out`;
  byId("missing").hidden = !missing || left > 0;
  byId("missing").textContent = `No photo yet for ${counted(missing, "row")}. Add the photos or their folder to see them.`;
  byId("captioning").hidden = !left;
  byId("waiting").textContent = isModelLoading ? LOADING : `${counted(left, "photo")} ${isHeld ? "on hold" : "to go"}`;
  Object.assign(byId("progress"), { max: finished + left || 1, value: finished });
}

// The review page: photos and review files come in, people correct rows, and a review file goes out.

import { onDrop } from "../drops.js";
import { byId, element } from "../elements.js";
import { clearError, report } from "../errors.js";
import { listModels } from "../models.js";
import { counted } from "../numbers.js";
import { goTo, listenForEdits } from "./editing.js";
import { chosenFiles, droppedFiles, isPhoto, isSheet } from "./files.js";
import { rowOf, showAllRows, showRow } from "./list.js";
import { mergeRows } from "./merging.js";
import { addPhotos, clearQueue, progress, queue, resume } from "./queue.js";
import { changes, clearRows, hasUnsavedRows, leastSureFirst, loadRows, rows } from "./rows.js";
import { readSheet, writeSheet } from "./sheet.js";
import { UNREADABLE, clearSkipped, skip } from "./skipped.js";
import { isTouched } from "./states.js";
import { showSummary } from "./summary.js";
import { clearThumbnails } from "./thumbnails.js";

const say = (status) => (byId("status").textContent = status);
let isMerging = false;

// Review files are opened first, so that photos which they name need no new caption.
async function take(found) {
  clearError();
  say("");
  if (!progress().left) clearSkipped();
  if (!found.length) say("There are no photos in that folder.");
  const photos = [];
  for (const each of found) {
    if (!each.file) skip(each.path, UNREADABLE);
    else if (isSheet(each)) await open(each.file);
    else if (isPhoto(each)) photos.push(each);
    else skip(each.path, /\.csv$/i.test(each.path) ? "To open it, use “Open a review file”." : "It is not a photo.");
  }
  addPhotos(photos);
}

async function open(file) {
  try {
    const opened = await readSheet(file);
    isMerging = true;
    const differing = mergeRows(opened);
    const notes = [`Opened ${counted(opened.length, "row")} from ${file.name}.`];
    if (differing) notes.push(`It differs from your work here in ${counted(differing, "row")}. Yours is kept, with the file's version under it.`);
    if (opened.some(({ draft }) => draft === undefined)) {
      notes.push("It has no column model_caption to show what was corrected, so approve each row that is right.");
    }
    say(notes.join(" "));
    showAllRows();
  } catch (error) {
    report(error);
  } finally {
    isMerging = false;
  }
}

function download() {
  const href = URL.createObjectURL(writeSheet([...rows.values()].sort(leastSureFirst)));
  element("a", { href, download: "review.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // a browser may first ask where to save it
  byId("next").hidden = false;
}

function startAgain() {
  const touched = [...rows.values()].filter(isTouched).length;
  const question = `Remove your work on ${counted(touched, "row")} from this browser? Download the review file first if you need it.`;
  if (touched && !confirm(question)) return;
  clearRows();
  clearThumbnails();
  byId("photos").focus();
}

changes.addEventListener("change", ({ detail: row }) => {
  if (!isMerging) showRow(row); // a whole file is drawn in one go
  byId("next").hidden = true; // the downloaded file is now out of date
  showSummary();
});
changes.addEventListener("clear", () => {
  clearQueue();
  clearSkipped();
  clearError();
  showAllRows();
  say("");
  byId("next").hidden = true;
});
queue.addEventListener("change", () => {
  const { finished, left } = progress();
  if (finished && !left) byId("status").append(` Added ${counted(finished, "photo")}.`);
  showSummary();
});
for (const id of ["photos", "folder", "sheet"]) {
  byId(id).addEventListener("change", ({ target }) => {
    take(chosenFiles(target));
    target.value = ""; // so that the same files can be chosen again
  });
}
onDrop(async (drop) => take(await droppedFiles(drop)));
listenForEdits(byId("rows"));
byId("model").addEventListener("change", () => {
  clearError();
  resume();
});
byId("download").addEventListener("click", download);
byId("clear").addEventListener("click", startAgain);
addEventListener("beforeunload", (event) => {
  if (hasUnsavedRows() || progress().left) event.preventDefault();
});

loadRows();
showAllRows();
showSummary();
listModels();
// After a reload, the work goes on from the first row that is still to do.
const items = [...byId("rows").children];
history.scrollRestoration = "manual";
if (items.some((item) => isTouched(rowOf(item)))) goTo(items.find((item) => !isTouched(rowOf(item))));

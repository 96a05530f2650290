// A review file's rows joined to those on the page, without losing what a person typed in either.

import { matchPaths } from "./names.js";
import { addRow, changeRow, idOf, rows } from "./rows.js";
import { isSameText, isTouched } from "./states.js";

const isSameVersion = (one, other) => isSameText(one.caption, other.caption) && one.mark === other.mark;

// Returns the number of rows that people changed in both places, and differently.
export function mergeRows(opened) {
  const known = matchPaths(opened.map(({ file }) => file), [...rows.values()].map(({ file }) => file));
  let differing = 0;
  for (const [path, group] of Map.groupBy(opened, ({ file }) => file)) {
    const file = known.get(path) ?? path;
    group.forEach((cells, place) => {
      const row = rows.get(idOf(file, place));
      const theirs = { ...cells, file, draft: cells.draft ?? row?.draft ?? cells.caption };
      if (row) differing += mergeRow(row, theirs);
      else addRow(idOf(file, place), { ...theirs, size: rows.get(idOf(file))?.size });
    });
  }
  return differing;
}

function mergeRow(row, theirs) {
  const added = [...new Map([...row.added, ...theirs.added])];
  if (!isTouched(row)) {
    changeRow(row, { ...theirs, added });
    return false;
  }
  const differs = isTouched(theirs) && !isSameVersion(row, theirs);
  const isNew = differs && !row.others.some((other) => isSameVersion(other, theirs));
  const others = isNew ? [{ caption: theirs.caption, mark: theirs.mark }, ...row.others] : row.others;
  changeRow(row, { added, others });
  return differs;
}

// The version in use goes to the back of the others, so that more presses bring it back.
export function useOtherVersion(row) {
  const [next, ...rest] = row.others;
  changeRow(row, { ...next, others: [...rest, { caption: row.caption, mark: row.mark }] });
}

// The review file, as `swincap caption --format review` writes it and `swincap-train fit` reads it.

import { DELIMITERS, decode, line, parse } from "./csv.js";
import { plainMark } from "./states.js";

const COLUMNS = ["file", "caption", "approved", "confidence", "model_caption", "digest"];
const FORMULA = /^[=+\-@\s]/;
const NUMBER = /^-?\d+([.,]\d+)?$/;

// An apostrophe keeps a spreadsheet from running a cell as a formula.
const guarded = (text) => (FORMULA.test(text) ? `'${text}` : text);
const unguarded = (cell) => cell.trim().replace(/^'(?=[=+\-@])/, "");
const keyOf = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

export function writeSheet(rows) {
  const added = [...new Set(rows.flatMap((row) => row.added.map(([name]) => name)))];
  const lines = rows.map((row) => {
    const own = new Map(row.added);
    return line([
      FORMULA.test(row.file) ? `./${row.file}` : row.file, // which is still the same path
      guarded(row.caption.trim()),
      guarded(row.mark),
      row.confidence ?? "",
      guarded(row.draft.trim()),
      guarded(row.digest),
      ...added.map((name) => own.get(name) ?? "").map((cell) => (NUMBER.test(cell) ? cell : guarded(cell))),
    ]);
  });
  const header = [...COLUMNS, ...added.map((name) => line([guarded(name)]).trimEnd())].join(",");
  return new Blob([`\ufeff${header}\r\n`, ...lines], { type: "text/csv" }); // Excel wants the mark
}

// A row's `draft` is undefined if the file has lost the column model_caption.
export async function readSheet(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (/\.xlsx?$/i.test(file.name)) {
    throw new Error(`${file.name} is an Excel workbook. Save it as “CSV UTF-8”, and open that.`);
  }
  const text = decode(bytes);
  for (const delimiter of DELIMITERS) {
    const records = parse(text, delimiter);
    const start = records.findIndex(isHeader);
    if (start < 0) continue;
    const rows = records.slice(start + 1).filter((cells) => !isHeader(cells));
    return rows.map(readerFor(records[start])).filter((row) => row.file);
  }
  throw new Error(`${file.name} is not a review file: it needs the columns “file” and “caption”.`);
}

const isHeader = (cells) => ["file", "caption"].every((name) => cells.some((cell) => keyOf(cell) === name));

function readerFor(header) {
  const places = COLUMNS.map((name) => header.map(keyOf).indexOf(keyOf(name)));
  // Columns that people added, such as notes or a split, go along unchanged.
  const nameOf = (place) => {
    const name = unguarded(header[place] ?? "");
    return name && header.indexOf(header[place]) === place ? name : `${name || "column"} ${place + 1}`;
  };
  return (cells) => {
    const cellAt = (place) => (place < 0 ? undefined : unguarded(cells[place] ?? ""));
    const [file, caption, approved = "", confidence = "", draft, digest = ""] = places.map(cellAt);
    const added = cells.map((_, place) => [nameOf(place), places.includes(place) ? "" : cellAt(place)]);
    return {
      file,
      caption,
      mark: plainMark(approved),
      confidence: shareIn(confidence),
      draft,
      digest,
      added: added.filter(([, cell]) => cell),
    };
  };
}

// A spreadsheet may write 0.25 as 0,25 or as 25%.
function shareIn(cell) {
  const share = parseFloat(cell.replace(",", ".")) / (cell.endsWith("%") ? 100 : 1);
  return Number.isFinite(share) ? share : null;
}

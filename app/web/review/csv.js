// Rows of cells to and from CSV, as spreadsheets read and save it.

export const DELIMITERS = [",", ";", "\t", "|"];

// Excel saves UTF-8, UTF-16 with a byte order mark, or Windows-1252.
export function decode(bytes) {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

// A cell is either quoted as a whole, or is taken as it stands with any quotes that it has.
export function parse(text, delimiter) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${delimiter}\\r\\n]*))([${delimiter}]|\\r*\\n|\\r|$)`, "gy");
  const records = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    records.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (!end) break;
    if (end !== delimiter) records.push([]);
  }
  return records.filter((cells) => cells.some((each) => each.trim()));
}

export function line(cells) {
  const written = cells.map((cell) => (typeof cell === "number" ? cell : `"${cell.replaceAll('"', '""')}"`));
  return `${written.join(",")}\r\n`;
}

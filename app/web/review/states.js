// What a row's caption and mark mean to `swincap-train fit`. A test holds this to the trainer's reader.

const YES = "x y yes ok okay good approved true 1 ja j wahr oui vrai si sí sì verdadero vero có co đúng はい 是".split(" ");
const NO = "n no bad skip rejected false 0 nein falsch non faux falso không sai いいえ 否".split(" ");
const TICK = /^[✓✔✅☑○◯+]/u;

export const APPROVED = "x";
export const LEFT_OUT = "no";

// One of the two marks above, for any way of saying it. Anything else comes back as it was.
export function plainMark(cell) {
  const word = cell.replace(/\.0$/, "").normalize().toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  if (NO.includes(word)) return LEFT_OUT;
  return YES.includes(word) || TICK.test(cell) ? APPROVED : cell;
}

const spaced = (text) => text.trim().replace(/\s+/g, " ");
export const isSameText = (one, other) => spaced(one) === spaced(other);
export const isEdited = (row) => !isSameText(row.caption, row.draft);
export const isTouched = (row) => isEdited(row) || row.mark !== "";

// The trainer learns from the rows that are "corrected" or "approved".
export function stateOf(row) {
  if (row.mark === LEFT_OUT) return "left-out";
  if (row.mark && row.mark !== APPROVED) return "unclear";
  if (!row.caption.trim()) return "empty";
  if (isEdited(row)) return "corrected";
  return row.mark ? "approved" : "unreviewed";
}

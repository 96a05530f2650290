// The caption as words to point at, each lighting the photo where the model looked.

import { byId, element } from "./elements.js";
import { percent } from "./numbers.js";

const LONG = 160; // letters in a reply that is set in smaller type
const SHADE = 0.82; // opacity where the model did not look
const caption = byId("caption");
const light = byId("light");
const where = byId("where");

export function showWords({ caption: text, tokens, image, model }) {
  const letters = [...text]; // the spans count code points
  const pieces = tokens.flatMap((token, index) => {
    const button = element("button");
    const next = tokens[index + 1]?.start ?? letters.length;
    // A word takes the punctuation after it, which could otherwise wrap to a line of its own.
    const end = token.end + letters.slice(token.end, next).concat(" ").findIndex((letter) => /\s/.test(letter));
    button.textContent = letters.slice(token.start, end).join("");
    button.tabIndex = index ? -1 : 0;
    for (const event of ["pointerenter", "focus", "click"]) {
      button.addEventListener(event, () => lightUp(button, token, image));
    }
    return [button, letters.slice(end, next).join("")];
  });
  caption.replaceChildren(letters.slice(0, tokens[0]?.start).join(""), ...pieces);
  caption.lang = model.language;
  caption.classList.toggle("long", letters.length > LONG);
  dim();
}

export function dim() {
  caption.querySelector(".lit")?.classList.remove("lit");
  light.hidden = true;
  where.textContent = matchMedia("(hover: none)").matches
    ? "Tap a word to see where the model looked."
    : "Point at a word to see where the model looked. Or Tab to the caption, and then use the arrow keys.";
}

// One pixel for each cell. The browser stretches them smoothly over the photo.
function lightUp(button, { text, attention, box, probability }, image) {
  const cells = attention.flat();
  const strongest = Math.max(...cells);
  light.width = light.height = attention.length;
  const shade = new ImageData(light.width, light.height);
  cells.forEach((weight, cell) => (shade.data[4 * cell + 3] = 255 * SHADE * (1 - weight / strongest)));
  light.getContext("2d").putImageData(shade, 0, 0);
  light.hidden = false;
  for (const other of caption.children) {
    other.classList.toggle("lit", other === button);
    other.tabIndex = other === button ? 0 : -1;
  }
  where.textContent = `For “${text}” the model looked at the ${place(box, image)}. Probability ${percent(probability)}.`;
}

function place([left, top, right, bottom], { width, height }) {
  const third = (from, to, whole) => Math.min(2, Math.floor((1.5 * (from + to)) / whole));
  const words = [["top", "", "bottom"][third(top, bottom, height)], ["left", "", "right"][third(left, right, width)]];
  return words.join(" ").trim() || "centre";
}

caption.addEventListener("keydown", (event) => {
  const next = {
    ArrowRight: event.target.nextElementSibling,
    ArrowLeft: event.target.previousElementSibling,
    Home: caption.firstElementChild,
    End: caption.lastElementChild,
  }[event.key];
  if (event.key === "Escape") dim();
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
caption.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && dim());
caption.addEventListener("focusout", (event) => caption.contains(event.relatedTarget) || dim());

// Buttons that each frame a box on the picture, as a tag's and a line of text's do.

import { byId, element } from "./elements.js";

const frame = byId("frame");
let chosen = null; // what was last tapped or focused. The frame goes back to it when the mouse leaves

export function framingButton(textContent, [left, top, right, bottom], { width, height }) {
  const button = element("button", { textContent });
  const edges = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  const own = { button, inset: edges.map((share) => `${100 * share}%`).join(" ") };
  // A finger enters and leaves with each tap, so only a mouse frames by pointing.
  button.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && show(own));
  button.addEventListener("pointerleave", () => show(chosen));
  for (const type of ["focus", "click"]) button.addEventListener(type, () => show((chosen = own)));
  button.addEventListener("blur", hideFrame);
  button.addEventListener("keydown", (event) => event.key === "Escape" && hideFrame());
  return button;
}

export const hideFrame = () => show((chosen = null));

function show(framed) {
  document.querySelector(".framed")?.classList.remove("framed");
  frame.hidden = !framed;
  if (!framed) return;
  framed.button.classList.add("framed");
  frame.style.inset = framed.inset;
}

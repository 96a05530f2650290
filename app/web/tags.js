// The picture's kind and its tags. Pointing at a tag frames its box.

const byId = (id) => document.getElementById(id);

export function showTags({ kind, tags = [], image }) {
  const frame = byId("tag-box");
  frame.hidden = true;
  byId("tagged").hidden = !kind && !tags.length;
  byId("kind").textContent = kind ? `Kind: ${kind}` : "";
  byId("tags").replaceChildren(
    ...tags.map(({ name, confidence, box: [left, top, right, bottom] }) => {
      const textContent = `${name} ${Math.round(100 * confidence)}%`;
      const button = Object.assign(document.createElement("button"), { textContent });
      const edges = [top / image.height, 1 - right / image.width, 1 - bottom / image.height, left / image.width];
      for (const type of ["pointerenter", "focus", "pointerleave", "blur"]) {
        button.addEventListener(type, () => {
          frame.style.inset = edges.map((share) => `${100 * share}%`).join(" ");
          frame.hidden = type === "pointerleave" || type === "blur";
        });
      }
      const item = document.createElement("li");
      item.append(button);
      return item;
    }),
  );
}

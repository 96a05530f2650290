// The service's answer on the page: the caption, its confidence, the tags, the text and the alternatives.

import { byId, element, listItem } from "./elements.js";
import { framingButton, hideFrame } from "./frame.js";
import { percent } from "./numbers.js";
import { dim, showWords } from "./words.js";

export function showAnswer(answer) {
  const { confidence, kind, image, alternatives, tags = [], text } = answer;
  showWords(answer);
  byId("confidence").textContent = percent(confidence);
  byId("meter").value = confidence;
  byId("warning").hidden = !answer.low_confidence;
  byId("copy").textContent = "Copy caption";
  byId("kind").textContent = kind ? `Kind: ${kind}` : "";
  fill("tags", tags, (tag) => framingButton(`${tag.name} ${percent(tag.confidence)}`, tag.box, image));
  fill("lines", text ?? [], (line) => framingButton(line.text, line.box, image));
  byId("no-text").hidden = text?.length !== 0;
  fill("alternatives", alternatives, (other) =>
    element("span", { textContent: `${other.caption} (${percent(other.confidence)})`, lang: answer.model.language }),
  );
  byId("surer").hidden = !alternatives.some((other) => other.confidence > confidence && percent(other.confidence) !== percent(confidence));
  byId("result").hidden = false;
}

export function hideAnswer() {
  dim();
  hideFrame();
  byId("result").hidden = true;
}

// A list with nothing in it is hidden, and so is its heading.
function fill(id, values, show) {
  byId(id).replaceChildren(...values.map((value) => listItem(show(value))));
  byId(id).parentElement.hidden = !values.length;
}

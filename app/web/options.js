// The form of options, and the address of the request that it makes.

import { byId } from "./elements.js";
import { chosenModel } from "./models.js";

const USUAL_CAPTIONS = 3;
const USUAL_BEAM = 3;
const form = byId("options");
let isCountChosen = false;

export function address() {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
  query.set("text", byId("text").checked); // said either way, since a service has a default of its own
  return new URL(`caption?${query}`, location.href).href;
}

// The prompt's field lies outside the form's element, so only Enter or its button sends it.
export function onOptions(change) {
  form.addEventListener("change", change);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    change();
  });
}

// A disabled field keeps what was typed in it, and stays out of the request.
function fitToModel() {
  const takesPrompt = Boolean(chosenModel()?.takes_prompt);
  byId("asking").hidden = form.prompt.disabled = !takesPrompt;
  byId("beam").hidden = form.beam_size.disabled = takesPrompt;
  // Such a model takes as long for each alternative as for its reply, so it starts with none.
  if (!isCountChosen) form.num_captions.value = takesPrompt ? 1 : USUAL_CAPTIONS;
  const [beam, count] = [form.beam_size.value, form.num_captions.value].map(Number);
  byId("widened").hidden = takesPrompt || count <= (beam || USUAL_BEAM);
  byId("widened").textContent = `Alternatives widen the beam to ${count}, which can change the caption.`;
}

for (let count = 1; count <= 10; count++) {
  form.beam_size.add(new Option(count, count));
  form.num_captions.add(new Option(count - 1, count));
}
for (const count of [0, 5, 10, 20, 50]) form.tags.add(new Option(count, count, false, count === 5));
form.num_captions.addEventListener("change", () => (isCountChosen = true));
form.addEventListener("change", fitToModel);
form.model.addEventListener("listed", fitToModel);
fitToModel();

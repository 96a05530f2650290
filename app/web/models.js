// The menu of models. Asking for one that is not loaded may start a large download, and a closed
// menu changes at each arrow key. So such a model is used only after a press of its own button.

import { byId } from "./elements.js";
import { report } from "./errors.js";
import { call } from "./service.js";

const menu = byId("model");
const agreed = new Set(); // the names of the models that the person has said to load
let models = [];

export const LOADING = "The model is loading. The first time can take some minutes…";

// It is undefined until the service has listed its models.
export const chosenModel = () => models.find(({ name }) => name === menu.value);

export function mayUseModel() {
  const model = chosenModel();
  return !model || model.loaded || model.default || agreed.has(model.name);
}

// Call this with each answer. The menu then follows a model that has just finished loading.
export function noteAnswer({ model }) {
  if (!models.find(({ name }) => name === model.name)?.loaded) listModels();
}

export async function listModels() {
  try {
    ({ models } = await (await call("models")).json());
  } catch (error) {
    return report(error, listModels);
  }
  if (!models.length) setTimeout(listModels, 1000); // the service is still starting
  const [before, wasHeld] = [menu.value, !byId("not-loaded").hidden];
  fillMenu(before);
  showNotice();
  menu.dispatchEvent(new Event("listed"));
  if ((before && before !== menu.value) || (wasHeld && mayUseModel())) announceChange();
}

// An unchanged menu is left alone, since filling it again would close it.
function fillMenu(chosen) {
  const labels = models.map(labelOf);
  if (labels.join() === [...menu.options].map(({ text }) => text).join()) return;
  const isKept = models.some(({ name }) => name === chosen);
  const isSelected = (model) => (isKept ? model.name === chosen : model.default);
  menu.replaceChildren(...models.map((model, n) => new Option(labels[n], model.name, false, isSelected(model))));
}

function labelOf({ name, language, loaded }) {
  const languages = new Intl.DisplayNames("en", { type: "language" });
  const spoken = /^[a-z]{2,3}$/.test(language) ? languages.of(language) : language;
  return `${name} (${spoken}${loaded ? "" : ", not loaded"})`;
}

function showNotice() {
  byId("not-loaded").hidden = mayUseModel();
  byId("model-description").textContent = chosenModel()?.description ?? "";
  byId("load-reason").textContent = `${menu.value} is not loaded. ${downloadOf(chosenModel())}`;
  byId("load").textContent = `Load ${menu.value}`;
}

function downloadOf(model) {
  const bytes = model?.download_bytes;
  if (bytes === 0) return "It needs no download.";
  return `The service will first download ${bytes ? `${Math.round(bytes / 1e6)}\u00a0MB` : "its encoder"}.`;
}

const announceChange = () => menu.dispatchEvent(new Event("change", { bubbles: true }));

menu.addEventListener("change", showNotice);
menu.addEventListener("focus", listModels);
byId("load").addEventListener("click", () => {
  agreed.add(menu.value);
  menu.focus(); // the button is about to go
  announceChange();
});

// What went wrong, and the way on: a button to try again, or a form for the API key.

import { byId } from "./elements.js";
import { access } from "./service.js";

const retries = new Set();

// `retry` does again what failed. Leave it out where that cannot help.
export function report(error, retry) {
  if (retry && !error.isFileAtFault) retries.add(retry);
  if (error.code === "unauthorized") return askForKey();
  byId("error").textContent = error.message;
  byId("retry").hidden = !retries.size;
  if (!isTyping()) byId("problem").scrollIntoView({ block: "nearest" });
}

export function clearError() {
  byId("error").textContent = "";
  byId("retry").hidden = true;
  retries.clear();
}

const isTyping = () => document.activeElement.matches("textarea, input[type=text]");

function askForKey() {
  byId("key-form").hidden = false;
  byId("key-error").textContent = access.key ? "That key is wrong." : "";
  if (!isTyping()) byId("key").focus();
}

function tryAgain() {
  const failed = [...retries];
  clearError();
  for (const retry of failed) retry();
}

byId("retry").addEventListener("click", tryAgain);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  access.key = byId("key").value.trim().replace(/[^ -~]/g, "?"); // a header takes ASCII alone
  byId("key-form").hidden = true;
  tryAgain();
});

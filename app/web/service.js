// Calls to the service, and its refusals in the page's own words.

export const access = { key: "" };

const WORDS = {
  broken_image: "This picture is damaged or incomplete, so it cannot be read.",
  overloaded: "The service is busy. Try again in a moment.",
  deadline: "The service took too long. Try again in a moment.",
  upload_timeout: "The upload stalled. Check your connection, and try again.",
  inference_failed: "The service could not caption this picture. Its log says why.",
};
const FAULTS_OF_A_FILE = ["bad_request", "too_large", "unsupported_format", "broken_image"];

// An error has the service's `code`, and `isFileAtFault` if sending the same file again is no use.
export async function call(path, request = {}) {
  const headers = access.key ? { Authorization: `Bearer ${access.key}` } : {};
  let response;
  try {
    response = await fetch(path, { ...request, headers });
  } catch {
    throw new Error("The service did not answer. Check that it is running, and try again.");
  }
  if (response.ok) return response;
  const { code, detail } = await response.json().catch(() => refusalOfAProxy(response.status));
  // What the API calls a request's body is, on these pages, always the person's file.
  const message = WORDS[code] ?? String(detail).replace(/^The body\b/, "The file");
  throw Object.assign(new Error(message), { code, isFileAtFault: FAULTS_OF_A_FILE.includes(code) });
}

function refusalOfAProxy(status) {
  if (status === 413) return { code: "too_large", detail: "The file is too large. Scale the image down." };
  return { detail: `The service answered with status ${status}.` };
}

// A slice has no content type, so the service goes by the file's bytes alone.
export const send = (path, file, signal) => call(path, { method: "POST", body: file.slice(), signal });

// A model that failed to load has the same code, so only the message tells the two apart.
export const isLoading = (error) => error.code === "not_ready" && error.message.includes("still loading");

// Sends the file again each second, for as long as `shouldWait` says so of the error.
export async function sendUntilTaken(path, file, signal, shouldWait) {
  for (;;) {
    try {
      return await send(path, file, signal);
    } catch (error) {
      if (signal.aborted || !shouldWait(error)) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

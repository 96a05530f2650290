// Calls to the service, and its refusals in the page's own words.

export const access = { key: "" };

const WORDS = {
  broken_image: "This picture is damaged or incomplete, so it cannot be read.",
  overloaded: "The service is busy. Try again in a moment.",
  deadline: "The service took too long. Try again in a moment.",
  upload_timeout: "The upload stalled. Check your connection, and try again.",
  inference_failed: "The service could not caption this picture. Its log says why.",
};

export async function call(path, request = {}) {
  const headers = access.key ? { Authorization: `Bearer ${access.key}` } : {};
  let response;
  try {
    response = await fetch(path, { ...request, headers });
  } catch {
    throw new Error("The service did not answer. Check that it is running, and try again.");
  }
  if (response.ok) return response;
  const { code, detail } = await response.json().catch(() => ({}));
  const message = WORDS[code] ?? detail ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { code, loading: message.includes("still loading") });
}

// Asks again for as long as the model is loading.
export async function callWhenReady(path, request, onWait) {
  for (;;) {
    try {
      return await call(path, request);
    } catch (error) {
      if (!error.loading || request.signal.aborted) throw error;
      onWait();
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

// What both pages share. Text from the server only ever goes into text nodes.

import { withToken } from "./sign-in.js";

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function fillTable(table, heads, rows) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, String(cell))));
  table.replaceChildren(line("th", heads), ...rows.map((row) => line("td", row)));
}

export function say(words) {
  $("message").hidden = !words;
  $("message").textContent = words;
  if (words) $("message").scrollIntoView({ block: "center" });
}

// `status` is 0 if no answer came. A request that changes something may then have been carried out, or not.
export class ApiError extends Error {
  constructor(message, status, resultIsUnknown = false) {
    super(message);
    Object.assign(this, { status, resultIsUnknown });
  }
}

// The response's body has arrived in full, so reading it cannot fail or hang.
export async function api(path, { method = "GET", body, headers = {}, waitMs = 3000 } = {}) {
  const timeout = new AbortController(), timer = setTimeout(() => timeout.abort(), waitMs);
  let response;
  try {
    const request = { method, body, signal: timeout.signal };
    response = await withToken((token) => fetch(`api/${path}`, { ...request, headers: { ...headers, ...token } }));
    await response.clone().arrayBuffer();
  } catch {
    throw new ApiError("there is no answer; check the connection", 0, method !== "GET");
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return response;
  if (response.status === 401) throw new ApiError("sign in with the token first", 401);
  const ours = await response.json().catch(() => null); // a proxy's own errors are not JSON
  throw new ApiError(ours?.error ?? `the server answered with error ${response.status}`, response.status, !ours && method !== "GET");
}

export async function showPicture(image, response) {
  const old = image.src;
  image.src = URL.createObjectURL(await response.blob());
  await image.decode().finally(() => URL.revokeObjectURL(old));
}

// Run a user's action, and show why if it fails. `failure` is a verdict and then any advice, as in "Not disarmed. Use the
// emergency stop". When no answer comes the verdict may be false, so only the advice is shown.
export async function attempt(failure, action) {
  try {
    say("");
    await action();
  } catch (error) {
    const advice = failure.split(". ").slice(1);
    const unknown = ["No answer came, so the result is unknown", ...advice, "Check the connection."];
    say(error.resultIsUnknown ? unknown.join(". ") : `${failure}: ${error.message}`);
  }
}

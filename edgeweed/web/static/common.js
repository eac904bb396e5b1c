// What both pages share. Text from the server only ever goes into text nodes.

import { withToken } from "./sign-in.js";

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// These two leave alone what is already right, or a screen reader would read it out again at every look.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setLines(element, lines) {
  const shown = Array.from(element.children, (child) => child.textContent);
  if (JSON.stringify(shown) !== JSON.stringify(lines)) element.replaceChildren(...lines.map((line) => make("p", {}, line)));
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

export const UNKNOWN_RESULT = "No answer came, so the result is unknown.";

// `status` is 0 if no answer came. A request that changes something may then have been carried out, or not.
export class ApiError extends Error {
  constructor(message, status, resultIsUnknown = false) {
    super(message);
    Object.assign(this, { status, resultIsUnknown });
  }
}

// The response's body has arrived in full, so reading it cannot fail or hang.
export async function api(path, { method = "GET", body, headers = {}, waitMs = 3000, keepalive = false } = {}) {
  const timeout = new AbortController(), timer = setTimeout(() => timeout.abort(), waitMs);
  let response;
  try {
    const request = { method, body, keepalive, signal: timeout.signal };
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

// Run a user's action, and show why if it fails. `verdict` is as in "Not deleted", which may be false if no answer comes.
export async function attempt(verdict, action) {
  try {
    say("");
    await action();
  } catch (error) {
    say(error.resultIsUnknown ? `${UNKNOWN_RESULT} Check the connection.` : `${verdict}: ${error.message}`);
  }
}

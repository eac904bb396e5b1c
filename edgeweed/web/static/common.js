// What both pages share. Text from the server only ever goes into text nodes.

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

// A browser never sends an address's fragment, so a link may carry the token there.
if (location.hash.startsWith("#token=")) {
  localStorage.token = decodeURIComponent(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
$("login").onsubmit = (event) => {
  event.preventDefault();
  localStorage.token = $("token").value.trim();
  location.reload();
};

export async function api(path, { method = "GET", body, waitMs = 3000 } = {}) {
  const headers = /^[!-~]+$/.test(localStorage.token ?? "") ? { authorization: `Bearer ${localStorage.token}` } : {};
  let response;
  try {
    response = await fetch(`api/${path}`, { method, body, headers, signal: AbortSignal.timeout(waitMs) });
  } catch {
    throw new Error("there is no answer; check the connection");
  }
  $("login").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function showPicture(image, response) {
  const old = image.src;
  image.src = URL.createObjectURL(await response.blob());
  await image.decode().finally(() => URL.revokeObjectURL(old));
}

// Run a user's action, and show why if it fails.
export async function attempt(what, action) {
  try {
    say("");
    await action();
  } catch (error) {
    say(`${what}: ${error.message}`);
  }
}

// The token: taken from a link or the sign-in form, and kept in this browser.

const LINK = "#token=";
const form = document.getElementById("login");
let otherReadings = [];

// A token may hold a %, and a link's author may or may not have escaped it. The server says which reading is right.
function readings(text) {
  const asTyped = text.replace(/%(22|3C|3E|60)/g, decodeURIComponent); // a browser escapes " < > ` by itself
  const unescaped = text.replace(/%[2-7][0-9a-f]/gi, decodeURIComponent);
  return [...new Set([unescaped, asTyped, text])];
}

// A browser never sends an address's fragment, so a link may carry the token there.
if (location.hash.startsWith(LINK)) {
  [localStorage.token, ...otherReadings] = readings(location.hash.slice(LINK.length));
  history.replaceState(null, "", location.pathname + location.search);
}
addEventListener("hashchange", () => location.hash.startsWith(LINK) && location.reload());

form.onsubmit = (event) => {
  event.preventDefault();
  localStorage.token = document.getElementById("token").value.trim();
  location.reload();
};

// Calls `send` with the headers that carry the token, and shows the sign-in form if the server refuses them.
export async function withToken(send) {
  for (;;) {
    const token = localStorage.token ?? "";
    const response = await send(/^[!-~]+$/.test(token) ? { authorization: `Bearer ${token}` } : {});
    if (response.status === 401) {
      if (token === localStorage.token && otherReadings.length) localStorage.token = otherReadings.shift();
      if (token !== (localStorage.token ?? "")) continue;
    }
    form.hidden = response.status !== 401;
    document.getElementById("wrong-token").hidden = !token;
    return response;
  }
}

// The scouting page. Its address holds the open photo, the search and the order, so Back, a reload and a link keep them.

import { $, api, attempt, make, say, showPicture } from "./common.js";
import { read } from "./scout-link.js";
import { historyRow, showResult } from "./scout-result.js";
import { startUploads } from "./scout-upload.js";

const PAGE = 50, LONG = { waitMs: 300_000 };
const wanted = (key) => new URLSearchParams(location.search).get(key) ?? "";
let rows = new Map(), shownId = "", isListing = false, isListStale = false, showsUploads = false, setLimitMb;
const limitMb = new Promise((resolve) => (setLimitMb = resolve));

// `how` is "pushState" for a step that Back undoes, or "replaceState".
function navigate(how, changes) {
  const values = Object.entries({ ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
  const query = String(new URLSearchParams(values.filter(([, value]) => value)));
  history[how](null, "", query ? `?${query}` : location.pathname);
}

function complain(failure, error) {
  if (error.status !== 401) say(`${failure}: ${error.message}`); // the sign-in form speaks for itself
}

function markOpenRow() {
  rows.forEach((row, id) => row.firstChild.setAttribute("aria-current", String(id) === wanted("photo")));
}

async function showPhoto() {
  const id = wanted("photo"), isWanted = () => id === wanted("photo");
  markOpenRow();
  if (!id || id === shownId) {
    $("result").hidden = !id;
    return;
  }
  try {
    const path = `photos/${encodeURIComponent(id)}`;
    const [result, overlay] = await Promise.all([read(path, isWanted), read(`${path}/overlay.jpg`, isWanted)]);
    const photo = await result?.json();
    if (!isWanted() || !photo || !overlay) return;
    shownId = id;
    showResult(photo);
    await showPicture($("overlay"), overlay);
    if (isWanted()) $("result").hidden = false;
  } catch (error) {
    if (!isWanted()) return;
    $("result").hidden = true;
    complain("Not opened", error);
  }
}

// On a narrow screen the photo is above the history. Leaving it returns to its row.
async function goToPhoto() {
  showsUploads = false;
  await showPhoto();
  if (getComputedStyle($("viewer")).position === "sticky") return;
  if ($("result").hidden) rows.get(Number(shownId))?.scrollIntoView({ block: "center" });
  else $("result").scrollIntoView();
}

function openPhoto(id) {
  say("");
  if (String(id) !== wanted("photo")) navigate("pushState", { photo: id });
  goToPhoto();
}

// Unlike replaceChildren, it leaves alone what is in place already. Taking a row out makes the page jump under a finger.
function arrange(list, items) {
  const kept = new Set(items);
  for (const item of [...list.children]) if (!kept.has(item)) item.remove();
  items.forEach((item, place) => {
    if (list.children[place] !== item) list.insertBefore(item, list.children[place] ?? null);
  });
}

function showPage(page) {
  const makeRow = (photo) => historyRow(photo, () => openPhoto(photo.id), () => erase(`Delete the result for ${photo.image}?`, photo.id));
  rows = new Map(page.photos.map((photo) => [photo.id, rows.get(photo.id) ?? makeRow(photo)]));
  arrange($("history"), [...rows.values()]);
  markOpenRow();
  $("older").hidden = rows.size >= page.matching;
  $("older").textContent = ["added", "taken"].includes($("sort").value) ? "Older" : "More";
  $("total").textContent = wanted("search") ? `History: ${page.matching} of ${page.total}` : `History: ${page.total}`;
  $("whole-history").hidden = !page.total;
  $("model").textContent = `Scouting with ${page.model}`;
  $("limits").textContent = `JPEG, PNG, TIFF, WebP or BMP, up to ${page.max_upload_mb} MB and ${page.max_megapixels} megapixels each`;
  setLimitMb(page.max_upload_mb);
}

// The list is always fetched from its top, one request at a time, so no row can be repeated or skipped.
async function showList() {
  isListStale = true;
  if (isListing) return;
  isListing = true;
  while (isListStale) {
    isListStale = false;
    const query = new URLSearchParams({ sort: $("sort").value, search: $("search").value, limit: Number(wanted("rows")) || PAGE });
    await read(`photos?${query}`).then(async (page) => showPage(await page.json())).catch((error) => complain("No history", error));
  }
  isListing = false;
}

function showAddress() {
  $("search").value = wanted("search");
  $("sort").value = wanted("sort");
  $("sort").value ||= "added";
  goToPhoto();
  showList();
}

function erase(question, id) {
  if (!confirm(question)) return;
  attempt("Not deleted", async () => {
    try {
      await api(id ? `photos/${id}` : "photos", { method: "DELETE", ...LONG });
    } finally {
      showList(); // if the answer was lost, the list shows what happened
    }
    if (!id || String(id) === wanted("photo")) navigate("replaceState", { photo: "" });
    shownId = "";
    showPhoto();
  });
}

for (const suffix of ["csv", "jsonl"]) {
  $(suffix).onclick = () => attempt("Not exported", async () => {
    const href = URL.createObjectURL(await (await api(`export.${suffix}`, LONG)).blob());
    make("a", { href, download: `history.${suffix}` }).click();
  });
}
$("clear").onclick = () => erase("Delete the whole history?");
$("close").onclick = () => {
  navigate("pushState", { photo: "" });
  goToPhoto();
};
$("older").onclick = () => {
  navigate("replaceState", { rows: rows.size + PAGE });
  showList();
};
$("search").oninput = $("sort").onchange = () => {
  navigate("replaceState", { search: $("search").value, sort: $("sort").value, rows: "" });
  showList();
};
addEventListener("popstate", () => {
  say("");
  showAddress();
});

history.scrollRestoration = "manual"; // the browser's own would race with the photo that appears or goes
showAddress();
startUploads({
  limitMb,
  onChosen() {
    showsUploads = true;
    showList(); // it gives the limit, and may have failed before
  },
  onResult({ id }) {
    // Each new result is shown until the user opens or closes one. Back leaves a whole batch in one step.
    if (showsUploads) {
      navigate(wanted("photo") ? "replaceState" : "pushState", { photo: id });
      showPhoto();
    }
    showList();
  },
});

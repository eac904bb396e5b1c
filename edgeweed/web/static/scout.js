import { $, api, attempt, fillTable, make, showPicture } from "./common.js";

const LONG = { waitMs: 300_000 };
let shownId, oldestId, maxUploadMb = Infinity;

async function show(photo) {
  await showPicture($("overlay"), await api(`photos/${photo.id}/overlay.jpg`, LONG));
  shownId = photo.id;
  $("name").textContent = photo.image;
  $("cover").textContent = `${photo.weed_cells.length} of ${photo.grid[0] * photo.grid[1]} cells hold weed. ` +
    `Weed covers ${photo.weed_percent}% and crop ${photo.crop_percent}%.`;
  fillTable($("counts"), ["Species", "Plants"], Object.entries(photo.counts));
  $("result").hidden = false;
}

function entry(photo) {
  const counts = Object.entries(photo.counts).map(([name, count]) => `${count} ${name}`).join(", ") || "no plants";
  const about = make("small", {}, `${new Date(photo.time).toLocaleString()}: ${counts}`);
  const open = make("button", { className: "open" }, photo.image, about), remove = make("button", {}, "Delete");
  open.onclick = () => attempt("Not opened", async () => {
    await show(await (await api(`photos/${photo.id}`, LONG)).json());
    $("result").scrollIntoView({ block: "center" });
  });
  remove.onclick = () => erase(`Delete the result for ${photo.image}?`, photo.id);
  return make("li", {}, open, remove);
}

async function list(older = false) {
  const page = await (await api(older ? `photos?before=${oldestId}` : "photos", LONG)).json();
  $("history")[older ? "append" : "replaceChildren"](...page.photos.map(entry));
  oldestId = page.photos.at(-1)?.id;
  maxUploadMb = page.max_upload_mb;
  $("older").hidden = $("history").children.length >= page.total || !oldestId;
  $("total").textContent = `History: ${page.total}`;
  $("model").textContent = `Recognition with ${page.model}`;
  $("limits").textContent = `JPEG, PNG, TIFF, WebP or BMP, up to ${maxUploadMb} MB and ${page.max_megapixels} megapixels each`;
  for (const id of ["csv", "jsonl", "clear"]) $(id).disabled = !page.total;
}

function erase(question, id) {
  if (!confirm(question)) return;
  attempt("Not deleted", async () => {
    await api(id ? `photos/${id}` : "photos", { method: "DELETE", ...LONG });
    if (!id || id === shownId) $("result").hidden = true;
    await list();
  });
}

function upload(files) {
  return attempt("Not recognised", async () => {
    const failures = [];
    for (const [index, file] of files.entries()) {
      $("progress").textContent = `Photo ${index + 1} of ${files.length}`;
      try {
        if (file.size > maxUploadMb * 1e6) throw new Error(`it is over the limit of ${maxUploadMb} MB`);
        await show(await (await api(`photos?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file, ...LONG })).json());
      } catch (error) {
        failures.push(error.message.startsWith(file.name) ? error.message : `${file.name}: ${error.message}`);
      }
    }
    $("progress").textContent = `${files.length - failures.length} of ${files.length} done; drop more on this page`;
    await list();
    if (failures.length) throw new Error(failures.join(". "));
  });
}

for (const suffix of ["csv", "jsonl"]) {
  $(suffix).onclick = () => attempt("Not exported", async () => {
    const href = URL.createObjectURL(await (await api(`export.${suffix}`, LONG)).blob());
    make("a", { href, download: `history.${suffix}` }).click();
  });
}
$("clear").onclick = () => erase("Delete the whole history?");
$("older").onclick = () => attempt("No history", () => list(true));
$("files").onchange = () => upload([...$("files").files]).then(() => ($("files").value = ""));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files]);
};
attempt("No history", list);

// A photo's result in words, when it is open and as a row of the history.

import { $, fillTable, make } from "./common.js";
import { read } from "./scout-link.js";

const isUnseen = (photo) => photo.weed_percent === null;
const localTime = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
// The camera's clock is shown as it read, whatever zone the viewer is in.
const takenTime = (photo) => localTime(photo.taken.slice(0, "2027-05-03T09:12:44".length));

function coverWords(photo) {
  if (isUnseen(photo)) return "Its weed cover is unknown.";
  const cover = `Weed covers ${photo.weed_percent}% and crop ${photo.crop_percent}%${photo.doubt ? " of the part that was seen" : ""}.`;
  return `${cover} ${photo.weed_cells.length} of ${photo.grid[0] * photo.grid[1]} cells hold weed.`;
}

function aboutLines(photo) {
  const hasBoxes = photo.detections.some((plant) => plant.score !== null);
  return [
    photo.taken ? `Taken ${takenTime(photo)}` : "No time came with the photo",
    typeof photo.latitude_deg === "number"
      ? `Position ${photo.latitude_deg.toFixed(6)}, ${photo.longitude_deg.toFixed(6)}`
      : "No GPS position came with the photo",
    `Added ${localTime(photo.time)}, with ${photo.model}`,
    photo.cover_from === "green in boxes" && "Cover is the green inside the model's boxes",
    !photo.cover_from && hasBoxes && "From an earlier release, whose cover is too high if the model gives only boxes",
  ].filter(Boolean);
}

export function showResult(photo) {
  const unseen = isUnseen(photo) ? "This photo" : `${Number((100 - photo.seen_percent).toFixed(2))}% of this photo`;
  $("name").textContent = photo.image;
  $("doubt").hidden = $("unseen-key").hidden = !photo.doubt;
  $("doubt").textContent = photo.doubt ? `${unseen} was not seen: ${photo.doubt}` : "";
  $("cover").textContent = coverWords(photo);
  fillTable($("counts"), ["Species", photo.doubt ? "Plants, at least" : "Plants"], Object.entries(photo.counts));
  $("counts").hidden = !Object.keys(photo.counts).length;
  $("about").textContent = aboutLines(photo).join("\n");
}

// A thumbnail is fetched when its row comes near the screen, so a long history costs a slow link little.
const thumbnails = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) if (isIntersecting) drawThumbnail(target).catch(() => {});
}, { rootMargin: "200px" });

async function drawThumbnail(canvas) {
  thumbnails.unobserve(canvas);
  const picture = await createImageBitmap(await (await read(`photos/${canvas.dataset.photo}/thumbnail.jpg`)).blob());
  Object.assign(canvas, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
}

export function historyRow(photo, onOpen, onDelete) {
  const thumbnail = make("canvas", { width: 1, height: 1 });
  thumbnail.dataset.photo = photo.id;
  thumbnails.observe(thumbnail);
  const cover = isUnseen(photo) ? "Not seen" : `${photo.weed_percent}% weed${photo.doubt ? ", part not seen" : ""}`;
  const counts = Object.entries(photo.counts).map(([name, count]) => `${count} ${name}`).join(", ");
  const words = make(
    "span", {},
    make("span", { className: "name" }, photo.image),
    make("span", { className: photo.doubt ? "cover doubted" : "cover" }, cover),
    make("small", {}, photo.taken ? takenTime(photo) : `Added ${localTime(photo.time)}`),
    make("small", {}, counts || (photo.doubt ? "" : "no plants")),
  );
  const open = make("button", { className: "open", onclick: onOpen }, thumbnail, words);
  return make("li", {}, open, make("button", { className: "delete", onclick: onDelete }, "Delete"));
}

// The live map of the field: its boundary and zones, the robot, and the ground that the job has treated. North is up.

import { $, api, make, setText } from "./common.js";
import { repeat, robot } from "./dashboard-link.js";

const MAP_MS = 500;
const CLOSE_UP_M = 16; // across the map's shorter side
const COLOURS = { outside: "#bdbdbd", field: "#fff", zone: "#c00000", robot: "#ffd400" };
const map = { edition: "", boundary: [], zones: [], sheets: new Map(), closeUp: [], robot: null, isCloseUp: false };

async function picture({ png, ...about }) {
  const bytes = Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0));
  return { ...about, image: await createImageBitmap(new Blob([bytes], { type: "image/png" })) };
}

async function fetchMap() {
  const query = new URLSearchParams({ since: map.edition, close_up: Number(map.isCloseUp) });
  const answer = await (await api(`field?${query}`)).json();
  const [sheets, closeUp] = await Promise.all([answer.sheets, answer.close_up].map((each) => Promise.all(each.map(picture))));
  if (answer.first) {
    Object.assign(map, { boundary: answer.boundary, zones: answer.zones, sheets: new Map() });
    showKey(answer);
  }
  for (const sheet of sheets) {
    const key = JSON.stringify([sheet.tool, sheet.corner]);
    map.sheets.get(key)?.image.close();
    map.sheets.set(key, sheet);
  }
  map.closeUp.forEach(({ image }) => image.close());
  Object.assign(map, { edition: answer.edition, robot: answer.robot, closeUp });
}

function showKey({ boundary, zones, tools }) {
  const entries = [
    ["robot", COLOURS.robot],
    ...tools.map(({ name, colour }) => [tools.length > 1 ? `treated: ${name}` : "treated", colour]),
    ...(zones.length ? [["no-spray zone", COLOURS.zone]] : []),
    ...(boundary.length ? [["outside the field", COLOURS.outside]] : []),
  ];
  $("field-key").replaceChildren(...entries.flatMap(([words, colour]) => {
    const entry = make("span", {}, words);
    entry.style.setProperty("--key", colour);
    return [entry, " "];
  }));
}

// The middle of the view in metres, and the pixels to a metre. The whole field includes the robot, wherever it is.
function frame(width, height) {
  const here = map.robot?.antenna;
  if (map.isCloseUp && here) return { middle: here, scale: Math.min(width, height) / CLOSE_UP_M };
  const treated = Array.from(map.sheets.values(), ({ corner: [x, y], size_m: size }) => [[x, y], [x + size, y + size]]);
  const places = [...(map.boundary.length ? map.boundary : [...map.zones, ...treated]).flat(), ...(here ? [here] : [])];
  if (!places.length) return null;
  const [[west, east], [south, north]] = [0, 1].map((axis) =>
    places.reduce(([low, high], place) => [Math.min(low, place[axis]), Math.max(high, place[axis])], [Infinity, -Infinity]));
  const scale = 0.86 * Math.min(width / Math.max(east - west, CLOSE_UP_M), height / Math.max(north - south, CLOSE_UP_M));
  return { middle: [(west + east) / 2, (south + north) / 2], scale };
}

function drawRings(pen, toScreen, rings, fill, stroke) {
  pen.beginPath();
  for (const ring of rings) {
    ring.forEach((place, index) => pen[index ? "lineTo" : "moveTo"](...toScreen(place)));
    pen.closePath();
  }
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 2, lineJoin: "round" });
  pen.fill("evenodd");
  pen.stroke();
}

function drawTreated(pen, toScreen, scale) {
  const box = ({ corner: [x, y], size_m: size }) => [...toScreen([x, y + size]), size * scale, size * scale];
  const closeUp = map.isCloseUp ? map.closeUp : [];
  pen.save();
  if (closeUp.length) { // the coarse pictures are drawn only around the fine one
    pen.beginPath();
    pen.rect(0, 0, pen.canvas.width, pen.canvas.height);
    pen.rect(...box(closeUp[0]));
    pen.clip("evenodd");
  }
  map.sheets.forEach((sheet) => pen.drawImage(sheet.image, ...box(sheet)));
  pen.restore();
  closeUp.forEach((each) => pen.drawImage(each.image, ...box(each)));
}

// An arrow at the antenna, or a dot while the heading is not known. It is grey where the place may be an old one.
function drawRobot(pen, toScreen, isLive) {
  const { antenna, heading_rad: heading, tools } = map.robot;
  Object.assign(pen, { fillStyle: isLive ? COLOURS.robot : COLOURS.outside, strokeStyle: "#000", lineWidth: 4 });
  pen.beginPath();
  tools.forEach(([left, right]) => [pen.moveTo(...toScreen(left)), pen.lineTo(...toScreen(right))]);
  pen.stroke();
  pen.save();
  pen.translate(...toScreen(antenna));
  pen.rotate(-heading);
  pen.beginPath();
  if (heading === null) pen.arc(0, 0, 7, 0, 2 * Math.PI);
  else [[14, 0], [-4, 8], [0, 0], [-4, -8]].forEach((corner) => pen.lineTo(...corner));
  pen.closePath();
  pen.lineWidth = 2;
  pen.fill();
  pen.stroke();
  pen.restore();
}

function drawScale(pen, width, height, scale) {
  const mostM = width / 4 / scale, power = 10 ** Math.floor(Math.log10(mostM));
  const metres = [5, 2, 1].map((times) => times * power).find((each) => each <= mostM);
  pen.fillStyle = COLOURS.field;
  pen.fillRect(2, height - 32, Math.max(metres * scale, 48) + 12, 30);
  Object.assign(pen, { fillStyle: "#000", font: "700 14px system-ui, sans-serif", textAlign: "left" });
  pen.fillRect(8, height - 10, metres * scale, 4);
  pen.fillText(`${metres} m`, 8, height - 15);
  pen.textAlign = "right";
  pen.fillText("N ↑", width - 8, 20);
}

function draw() {
  const canvas = $("field-map"), { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = map.boundary.length ? COLOURS.outside : COLOURS.field;
  pen.fillRect(0, 0, width, height);
  const view = width && frame(width, height);
  if (!view) return;
  const { middle, scale } = view;
  const toScreen = ([east, north]) => [width / 2 + (east - middle[0]) * scale, height / 2 - (north - middle[1]) * scale];
  drawRings(pen, toScreen, map.boundary, COLOURS.field, "#000");
  drawTreated(pen, toScreen, scale);
  drawRings(pen, toScreen, map.zones, `${COLOURS.zone}b0`, COLOURS.zone);
  if (map.robot) drawRobot(pen, toScreen, robot.live && Boolean(robot.status.field.fix));
  drawScale(pen, width, height, scale);
}

const area = (m2) => (m2 >= 1000 ? `${(m2 / 10000).toFixed(2)} ha` : `${m2.toFixed(1)} m²`);

function jobWords({ job, job_m2: treated, job_saved: isSaved, too_rough: isRough }) {
  const tools = Object.entries(treated);
  const amounts = tools.map(([tool, m2]) => area(m2) + (tools.length > 1 ? ` by ${tool}` : "")).join(", ") || "nothing";
  const flaws = [!isSaved && " It is not being saved.", isRough && " The fix is too rough to keep passes apart."];
  return `Job ${job}: ${amounts} treated.${flaws.filter(Boolean).join("")}`;
}

export function showField({ field }) {
  $("field").hidden = !field;
  if (!field) return;
  const margin = field.margin_m === null ? "" : ` Margin ${field.margin_m.toFixed(1)} m.`;
  setText($("field-fix"), field.fix ? `Fix: ${field.fix}, within ${field.error_m.toFixed(2)} m.${margin}` : "No position.");
  setText($("field-job"), field.job ? jobWords(field) : "");
}

$("field-view").onclick = () => {
  map.isCloseUp = !map.isCloseUp;
  setText($("field-view"), map.isCloseUp ? "Show the whole field" : "Follow the robot");
  draw();
};

repeat(MAP_MS, async () => {
  if (robot.status?.field) await fetchMap().finally(draw);
});

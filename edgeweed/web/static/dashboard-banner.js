// The banner says how much of the boom is working, and why the rest is not.

import { $, setLines, setText } from "./common.js";
import { boomClosures } from "./dashboard-boom.js";
import { ON_PURPOSE, closedLanes, listed, placeText, sentence } from "./dashboard-words.js";

const MOST_LINES = 2, MOST_PLACES = 2;
const WORK = {
  spray: ({ tools: [tool] }) => (tool.spares_crop || !tool.treat.length ? "Spraying weeds" : `Spraying ${listed(tool.treat)}`),
  hoe: () => "Hoeing",
  point: () => "Giving targets",
};
// Lanes that are closed for these are doing as they should.
const EXPECTED = ["too slow", ...ON_PURPOSE];

// Why lanes are closed, the most lanes first, and then each trouble. A reason without words goes by its short name.
function causes(status) {
  const closed = new Map();
  for (const tool of status.armed ? status.tools : []) {
    for (const [reason, lanes] of closedLanes(tool)) {
      const why = status.reasons[reason] ?? reason, { count, places } = closed.get(why) ?? { count: 0, places: [] };
      closed.set(why, { count: count + lanes.length, places: [...places, placeText(status, tool, lanes)] });
    }
  }
  const ofLanes = [...closed].sort(([, some], [, others]) => others.count - some.count).map(([why, { count, places }]) => {
    if (count === status.lanes.length && !status.boom) return why;
    return `${places.length > MOST_PLACES ? `${count} lanes of ${places.length} tools` : places.join(" and ")}: ${why}`;
  });
  const troubles = Object.entries(status.troubles).filter(([, why]) => !closed.has(why));
  return [status.fault ?? [], ofLanes, troubles.map(([subject, why]) => `${subject}: ${why}`)].flat().map(sentence);
}

function whileArmed(status) {
  const closures = boomClosures(status), all = closures.length, working = closures.filter((reason) => !reason).length;
  const isExpected = closures.every((reason) => EXPECTED.includes(reason));
  if (!working) return [isExpected ? "warning" : "stopped", "ARMED, NOT WORKING"];
  if (working < all) return ["warning", `ARMED, ${working} OF ${all} LANES`];
  const isWell = !Object.keys(status.troubles).length && !tags(status).length;
  const work = status.tools.length > 1 ? "Every tool is working" : WORK[status.tools[0].kind](status);
  return [isWell ? "working" : "warning", "ARMED, ALL WORKING", status.dry_run ? "No valve is connected" : work];
}

// The lane test and priming go by the board's outputs.
function outputsText(status, outputs) {
  const lanesOf = (tool) => tool.lanes.flatMap(({ output }, lane) => (outputs.includes(output) ? [lane] : []));
  return status.tools.filter((tool) => lanesOf(tool).length).map((tool) => placeText(status, tool, lanesOf(tool))).join(" and ");
}

// The banner's look, its headline, and what it says if nothing is wrong.
function headline(status) {
  if (status.prime?.running) return ["warning", "PRIMING", `Open: ${outputsText(status, status.prime.outputs)}`];
  if (status.state === "testing") {
    return ["warning", "LANE TEST", `Valves are opening: ${outputsText(status, [status.lane_test.lane]) || "in a moment"}`];
  }
  if (status.fault) return ["stopped", "FAULT, DISARMED"];
  if (status.emergency_stop) return ["stopped", "EMERGENCY STOP"];
  if (status.arming) return ["warning", "ARMING", "It will arm as soon as its inputs are healthy"];
  return status.armed ? whileArmed(status) : ["", "DISARMED", "No valve will open"];
}

function tags(status) {
  const cropTreated = status.crop_treated ?? [];
  return [
    cropTreated.length && `TREATS CROP: ${cropTreated.join(", ")}`,
    status.dry_run && "DRY RUN",
    status.speed_assumed && "SPEED ASSUMED",
  ].filter(Boolean);
}

function show(look, state, lines, tagLines = []) {
  $("banner").className = look;
  setText($("state"), state);
  setLines($("detail"), lines);
  setLines($("tags"), tagLines);
}

export function showBanner({ status, lost, starting }) {
  if (!$("login").hidden) return show("stale", "TOKEN NEEDED", ["The robot may be armed"]);
  if (starting) return show("warning", "STARTING", [sentence(starting)]);
  if (lost) return show("stale", "NO CONTACT", ["The robot may still be armed"]);
  if (!status) return;
  if (status.troubles.control) {
    return show("stale", "CONTROL IS STUCK", [sentence(status.troubles.control), "The readings below are old"]);
  }
  const [look, state, otherwise] = headline(status), lines = causes(status);
  show(look, state, lines.length ? lines.slice(0, MOST_LINES) : [otherwise ?? ""], tags(status));
  // The banner has little room, so all that it left out or cut short is listed on the page.
  const isCut = lines.length > MOST_LINES || [...$("detail").children].some((line) => line.scrollHeight > line.clientHeight + 2);
  setLines($("troubles"), isCut ? lines : []);
}

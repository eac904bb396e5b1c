// The banner says how much of the boom is working, and why the rest is not.

import { $, setLines, setText } from "./common.js";

const MOST_LINES = 2;

// [0, 1, 2, 5] is "Lanes 0-2, 5".
function lanesText(lanes) {
  const firsts = lanes.filter((lane) => !lanes.includes(lane - 1)), lasts = lanes.filter((lane) => !lanes.includes(lane + 1));
  const runs = firsts.map((first, run) => (first === lasts[run] ? first : `${first}-${lasts[run]}`));
  return `${lanes.length > 1 ? "Lanes" : "Lane"} ${runs.join(", ")}`;
}

const sentence = (words) => words.charAt(0).toUpperCase() + words.slice(1);

// Why lanes are closed, the most lanes first, and then each trouble. A reason without words goes by its short name.
function causes(status) {
  const closed = new Map(), words = (reason) => status.reasons[reason] ?? reason;
  status.lanes.forEach(({ closed_by: reason }, lane) => {
    if (reason && status.armed) closed.set(words(reason), [...(closed.get(words(reason)) ?? []), lane]);
  });
  const ofLanes = [...closed].sort(([, some], [, others]) => others.length - some.length)
    .map(([why, lanes]) => (lanes.length === status.lanes.length ? why : `${lanesText(lanes)}: ${why}`));
  const troubles = Object.entries(status.troubles).filter(([, why]) => !closed.has(why));
  return [status.fault ?? [], ofLanes, troubles.map(([subject, why]) => `${subject}: ${why}`)].flat().map(sentence);
}

function whileArmed(status) {
  const all = status.lanes.length, working = status.lanes.filter((lane) => !lane.closed_by).length;
  if (status.working === "none") return [status.held === "too slow" ? "warning" : "stopped", "ARMED, NOT WORKING"];
  if (status.working === "some") return ["warning", `ARMED, ${working} OF ${all} LANES`];
  const isWell = !Object.keys(status.troubles).length && !tags(status).length;
  return [isWell ? "working" : "warning", "ARMED, ALL WORKING", status.dry_run ? "No valve is connected" : "Spraying weeds"];
}

// The banner's look, its headline, and what it says if nothing is wrong.
function headline(status) {
  if (status.state === "testing") return ["warning", "LANE TEST", `Valves are opening: lane ${Math.max(0, status.lane_test.lane)}`];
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

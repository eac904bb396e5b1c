// A card for each tool: its lanes, why any is closed, and what it has done.

import { $, make, setLines, setText } from "./common.js";
import { closedLanes, isPlain, kmH, laneWord, lanesText, layoutOf, percent, sentence, shareOfGround, sum, titleOf } from "./dashboard-words.js";

const ACTS = { spray: "firing", hoe: "in the ground", point: "given a target" };
let before = [];

function makeCard(tool) {
  const lanes = tool.lanes.map((_, lane) => make("div", { role: "listitem" }, make("span", {}, String(lane))));
  return make(
    "div", { className: "tool" },
    make("h2", {}, ...titleOf(tool)),
    make("div", { className: "why" }),
    make("div", { className: "lanes", role: "list", ariaLabel: `${sentence(laneWord(tool))}s, from the left` }, ...lanes),
    make("div", { className: "done" }),
  );
}

function showLanes(card, tool, earlier, isArmed) {
  // A pulse is shorter than the time between two looks, so a lane that has fired since the last one is lit too.
  const hasOffered = tool.plants?.offered > earlier?.plants?.offered;
  tool.lanes.forEach(({ open, shots, closed_by: reason }, lane) => {
    const fired = open || shots > earlier?.lanes[lane]?.shots || (hasOffered && !reason);
    const look = fired ? "firing" : !isArmed ? "off" : reason ? "closed" : "ready";
    const title = `${sentence(laneWord(tool))} ${lane}: ${fired ? ACTS[tool.kind] : reason ?? look}`;
    Object.assign(card.querySelector(".lanes").children[lane], { className: look, title });
  });
}

function whyLines(tool) {
  const lanesBy = [...closedLanes(tool), ...(tool.blind_lanes.length ? [["spraying blind", tool.blind_lanes]] : [])];
  return lanesBy.map(([why, lanes]) => sentence(lanes.length === tool.lanes.length ? why : `${lanesText(tool, lanes)}: ${why}`));
}

function liquidLines({ litres, dose_l_ha: dose, rate_l_ha: rate, rate_held: isHeld, rate_speed_m_s: rateSpeed }, dryRun) {
  if (litres === null) return [];
  const used = `${litres.toFixed(litres < 100 ? 2 : 0)} L ${dryRun ? "would be used" : "used"}`;
  if (dose === null) return [rate ? `Rate ${rate} L/ha; ${used}` : sentence(used)];
  const now = `Dose ${dose.toFixed(0)} L/ha`;
  if (isHeld === false) return [`${now}; ${used}`, `For the rate of ${rate} L/ha, drive at ${kmH(rateSpeed)}`];
  return [`${now}${rate ? `, rate ${rate}` : ""}; ${used}`];
}

function groundLine({ kind, ground_m2: ground, worked_m2: worked, saved_share: saved }, dryRun) {
  if (!worked) return "No ground has been worked";
  if (kind === "hoe") return `${percent(shareOfGround(ground.treated ?? 0, ground))} of the ground ${dryRun ? "would be hoed" : "hoed"}`;
  return `${percent(saved)} ${dryRun ? "would be saved" : "saved"}, on the ${percent(shareOfGround(worked, ground))} that was worked`;
}

function targetsLine({ offered, cancelled, ...left }) {
  const given = offered - cancelled;
  return `${given} target${given === 1 ? "" : "s"}; ${sum(left) + cancelled} left alone`;
}

export function showTools(status) {
  const { tools, dry_run: dryRun } = status;
  if (layoutOf(tools) !== layoutOf(before)) $("lanes").replaceChildren(...tools.map(makeCard));
  document.body.classList.toggle("plain", isPlain(status));
  tools.forEach((tool, index) => {
    const card = $("lanes").children[index];
    showLanes(card, tool, before[index], status.armed);
    setLines(card.querySelector(".why"), status.armed && !isPlain(status) ? whyLines(tool) : []); // else the banner says it
    const done = tool.plants ? [targetsLine(tool.plants)] : isPlain(status) ? [] : [groundLine(tool, dryRun)];
    setLines(card.querySelector(".done"), [...liquidLines(tool, dryRun), ...done]);
    card.classList.toggle("off-rate", tool.rate_held === false);
  });
  setText($("acting"), tools.some(({ kind }) => kind !== tools[0].kind) ? "at work" : ACTS[tools[0].kind]);
  before = tools;
}

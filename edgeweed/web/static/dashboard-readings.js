// The lanes, the figures and the tables.

import { $, fillTable, make, setLines, setText } from "./common.js";

const MOSTLY_WORKED = 0.9;
let shots = [];

const kmH = (mS) => `${(mS * 3.6).toFixed(1)} km/h`;
const percent = (share) => `${Math.floor(100 * share + 1e-6)}%`; // down, so that 100% means all

function showLanes(status) {
  if ($("lanes").children.length !== status.lanes.length) {
    $("lanes").replaceChildren(...status.lanes.map((_, lane) => make("div", { role: "listitem" }, make("span", {}, String(lane)))));
  }
  status.lanes.forEach(({ open, closed_by: reason }, lane) => {
    // A pulse is shorter than the time between two looks, so a lane that has fired since the last one is lit too.
    const fired = open || status.shots_by_lane[lane] > shots[lane];
    const look = fired ? "firing" : !status.armed ? "off" : reason ? "closed" : "ready";
    Object.assign($("lanes").children[lane], { className: look, title: `Lane ${lane}: ${fired ? look : reason ?? look}` });
  });
  shots = status.shots_by_lane;
}

function showSpeed({ speed_m_s: speed, speed_assumed: assumed, top_speed_m_s: top, top_speed_limit: limit }) {
  setText($("speed-name"), assumed ? "Assumed speed" : "Speed");
  setText($("speed"), speed === null ? "unknown" : kmH(speed));
  $("speed-bar").value = top ? Math.abs(speed) / top : 0;
  setText($("top-speed"), top === null ? "" : `top speed ${kmH(top)}`);
  $("top-speed").title = limit ? `Set by ${limit}` : "";
}

// The saving is a share of the worked ground alone, so it never stands without how much ground that is.
function showSaving({ saved_share: saved, worked_m2: worked, ground_m2: ground, dry_run: dryRun }) {
  const passed = Object.values(ground).reduce((sum, m2) => sum + m2, 0), share = Math.min(1, worked / passed + 0.001);
  let base = `on the ${percent(share)} of the ground that was worked`;
  if (!worked) base = "no ground has been worked";
  setText($("saved-name"), dryRun ? "Would be saved" : "Herbicide saved");
  setText($("saved"), worked ? percent(saved) : "-");
  setText($("worked"), base);
  $("saving").classList.toggle("partial", share < MOSTLY_WORKED);
}

export function classLines(status) {
  return [
    `Protected: ${status.protected.join(", ") || "nothing"}`,
    `Treated: ${status.treated.join(", ") || "nothing"}`,
    ...(status.model ? [`Model: ${status.model}`] : []),
  ];
}

export function showReadings(status) {
  [showLanes, showSpeed, showSaving].forEach((show) => show(status));
  setLines($("classes"), classLines(status));
  const outcomes = Object.entries(status.ground_m2).sort(([, some], [, other]) => other - some);
  fillTable($("ground"), ["Outcome", "m²"], outcomes.map(([outcome, m2]) => [outcome, m2.toFixed(2)]));
  const stages = Object.entries(status.latency_ms).map(([stage, ms]) => [stage, ms.p50.toFixed(1), ms.p99.toFixed(1)]);
  fillTable($("latency"), ["Stage, ms", "p50", "p99"], stages);
  setText($("frames"), `${status.frames} frames, ${status.frames_dropped} dropped; ${status.pulses_dropped} late pulses`);
}

// The figures and the tables.

import { $, fillTable, make, setLines, setText } from "./common.js";
import { isPlain, kmH, listed, percent, shareOfGround } from "./dashboard-words.js";

const MOSTLY_WORKED = 0.9;

function showSpeed({ speed_m_s: speed, speed_assumed: assumed, top_speed_m_s: top, top_speed_limit: limit }) {
  setText($("speed-name"), assumed ? "Assumed speed" : "Speed");
  setText($("speed"), speed === null ? "unknown" : kmH(speed));
  $("speed-bar").value = top ? Math.abs(speed) / top : 0;
  setText($("top-speed"), top === null ? "" : `top speed ${kmH(top)}`);
  $("top-speed").title = limit ? `Set by ${limit}` : "";
}

// The saving is a share of the worked ground alone, so it never stands without how much ground that is.
function showSaving({ saved_share: saved, worked_m2: worked, ground_m2: ground, dry_run: dryRun }) {
  const share = shareOfGround(worked, ground);
  let base = `on the ${percent(share)} of the ground that was worked`;
  if (!worked) base = "no ground has been worked";
  setText($("saved-name"), dryRun ? "Would be saved" : "Herbicide saved");
  setText($("saved"), worked ? percent(saved) : "-");
  setText($("worked"), base);
  $("saving").classList.toggle("partial", share < MOSTLY_WORKED);
}

export function classLines(status) {
  const ofTool = ({ name, kind, treat, spare }) => `${name}: ${kind === "hoe" ? "works all the ground" : `treats ${listed(treat)}`}; spares ${listed(spare)}`;
  const classes = isPlain(status) ? [`Protected: ${listed(status.protected)}`, `Treated: ${listed(status.treated)}`] : status.tools.map(ofTool);
  return [...classes, ...(status.model ? [`Model: ${status.model}`] : [])];
}

function showOutcomes({ tools }) {
  $("ground").replaceChildren(...tools.map(({ name, plants, ground_m2: ground }) => {
    const table = make("table"), outcomes = Object.entries(plants ?? ground).sort(([, some], [, other]) => other - some);
    const rows = outcomes.map(([outcome, amount]) => [outcome, plants ? amount : amount.toFixed(2)]);
    fillTable(table, [tools.length > 1 ? name : "Outcome", plants ? "plants" : "m²"], rows);
    return table;
  }));
}

export function showReadings(status) {
  [showSpeed, showSaving, showOutcomes].forEach((show) => show(status));
  setLines($("classes"), classLines(status));
  const stages = Object.entries(status.latency_ms).map(([stage, ms]) => [stage, ms.p50.toFixed(1), ms.p99.toFixed(1)]);
  fillTable($("latency"), ["Stage, ms", "p50", "p99"], stages);
  setText($("frames"), `${status.frames} frames, ${status.frames_dropped} dropped; ${status.pulses_dropped} late pulses`);
}

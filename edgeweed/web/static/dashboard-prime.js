// Priming and flushing. The valves stay open only while this page goes on saying that the button is held.

import { $, api, make, setText } from "./common.js";
import { isAtRest, request, robot, watch } from "./dashboard-link.js";
import { ask, followsATap } from "./dashboard-question.js";

const RENEW_MS = 150, ANSWER_MS = 1000;
const KEYS = [" ", "Enter"];
let panel = null; // while it is open: the tool, its chosen lanes or null for all, and what became of the last press
let held = null; // while the button is down: the request that is repeated, and its timer

function press() {
  if (held || !panel || panel.lanes?.length === 0) return;
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const mine = (held = { body: { confirm: true, press: id, tool: panel.tool.name, lanes: panel.lanes } });
  const renew = () => request("prime", mine.body, ANSWER_MS).catch((error) => held === mine && letGo(`Stopped: ${error.message}`));
  mine.timer = setInterval(renew, RENEW_MS);
  panel.outcome = "";
  renew();
  show();
}

// If this word is lost, the robot closes the valves by itself, half a second after the last renewal.
function letGo(outcome = "") {
  if (!held) return;
  clearInterval(held.timer);
  api("prime/end", { method: "POST", body: JSON.stringify({ press: held.body.press }), keepalive: true }).catch(() => {});
  held = null;
  panel.outcome = outcome;
  show();
}

function show() {
  if (!panel) return;
  const { prime } = robot.status, { lanes, outcome } = panel;
  for (const [index, chip] of Array.from($("chosen").children).entries()) {
    chip.ariaPressed = String(index ? Boolean(lanes?.includes(index - 1)) : !lanes);
    chip.disabled = Boolean(held);
  }
  $("hold").disabled = lanes?.length === 0;
  $("hold").classList.toggle("down", Boolean(held));
  setText($("hold"), held ? (prime?.running ? `OPEN, ${Math.floor(prime.seconds)} s` : "Opening") : $("hold").disabled ? "Choose a lane" : "Hold to open");
  setText($("prime-outcome"), outcome);
}

function choose(lane) {
  const lanes = panel.lanes ?? [];
  panel.lanes = lane === null ? null : lanes.includes(lane) ? lanes.filter((each) => each !== lane) : [...lanes, lane];
  show();
}

function openPanel(tool, title) {
  const chip = (lane, name) => make("button", { onclick: () => choose(lane) }, name);
  ask({
    question: title,
    particulars: [
      make("p", { id: "prime-outcome", className: "alert", role: "alert" }),
      make("div", { id: "chosen", className: "row" }, chip(null, "All lanes"), ...tool.lanes.map((_, lane) => chip(lane, String(lane)))),
    ],
    stateOf: (status) => isAtRest(status) || status.prime?.running,
    premise: (status) => status.fault,
    withdrawn: (why) => `Priming has ended: ${why}.`,
    onClose: () => {
      letGo();
      panel = null;
    },
  });
  panel = { tool, lanes: null, outcome: "" };
  show();
}

export function askToPrime(tool) {
  const title = robot.status.tools.length > 1 ? `Prime or flush ${tool.name}` : "Prime or flush";
  const assumed = robot.status.speed_assumed ? " Nothing measures the speed, so it will not stop if the robot moves." : "";
  ask({
    question: `${title}?`,
    particulars: [
      make("p", {}, "What is in the line will pour onto one spot while you hold the button, for up to a minute."),
      make("p", {}, `The robot must stand still, away from crop and drains, with nobody at the tool.${assumed}`),
    ],
    yes: "Go on",
    premise: (status) => status.fault,
    action: () => openPanel(tool, title),
  });
}

Object.assign($("hold"), {
  onpointerdown: (event) => {
    if (event.button !== 0 || followsATap(event)) return;
    event.target.releasePointerCapture(event.pointerId); // so that a finger which slides off has left the button
    press();
  },
  onkeydown: (event) => KEYS.includes(event.key) && !event.repeat && press(),
  oncontextmenu: (event) => event.preventDefault(),
});
for (const name of ["pointerup", "pointercancel", "pointerleave", "keyup", "blur"]) $("hold").addEventListener(name, () => letGo());
for (const name of ["blur", "pagehide", "visibilitychange"]) addEventListener(name, () => letGo());
watch(show);

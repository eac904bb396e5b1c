// The dashboard's buttons and its picture. All else is drawn from the robot's status, each time that is heard.

import { $, api, make, setText, showPicture } from "./common.js";
import { showBanner } from "./dashboard-banner.js";
import { LOST_MS, disarm, isAtRest, isPending, order, repeat, robot, watch } from "./dashboard-link.js";
import { ask, closeQuestion } from "./dashboard-question.js";
import { classLines, showReadings } from "./dashboard-readings.js";
import { askToSaveCorrections, showSelfCheck, unsavedCorrections } from "./dashboard-self-check.js";
import { askToSave, showTuning } from "./dashboard-tuning.js";

const VIDEO_MS = 100;
const ORDERS = ["arm", "test", "save", "save-measured"];
const BUSY = { armed: "it is armed", arming: "it is arming", testing: "lane test running" };
let statusShown = null;

// A button is disabled only together with its reason, which is the first of these that holds.
function disableFor(id, ...reasons) {
  const reason = reasons.find(Boolean) ?? "";
  $(id).disabled = Boolean(reason);
  setText($(id).querySelector("small"), reason);
}

function showButtons({ status, lost, live }) {
  setText($("disarm").querySelector("small"), isPending("disarm") ? "waiting for the robot" : "");
  if (!live) return ORDERS.forEach((id) => disableFor(id, status && !lost ? "control is stuck" : "no contact"));
  const waiting = (path) => isPending(path) && "waiting for the robot";
  const barred = BUSY[status.state] ?? (status.emergency_stop && "release the stop first");
  disableFor("arm", barred, waiting("arm"));
  disableFor("test", barred, waiting("lane-test"), !status.board_ready && "the board is not ready");
  disableFor("save", !status.tuning.can_save && "no config file", !status.tuning.unsaved && "nothing has changed", waiting("tuning/save"));
  const allSaved = !unsavedCorrections(status).length && "nothing to save";
  disableFor("save-measured", !status.tuning.can_save && "no config file", allSaved, waiting("self-check/save"));
}

function showLaneTest({ lane_test: test }) {
  const result = test?.failure ?? "every lane was switched, from left to right";
  setText($("test-state"), !test || test.running ? "" : `Last time, ${result}.`);
}

function showCameras({ cameras }) {
  if ($("camera").length === cameras) return;
  $("camera").replaceChildren(...Array.from({ length: cameras }, (_, n) => new Option(`Camera ${n + 1} of ${cameras}`, n + 1)));
  $("camera").hidden = cameras < 2;
}

function armParticulars(status) {
  const cropTreated = status.crop_treated ?? [];
  const warnings = [
    cropTreated.length && `CROP WILL BE SPRAYED. The model knows ${cropTreated.join(", ")} as crop, but the config treats it as weed.`,
    !status.protected.length && !cropTreated.length && "No crop is protected.",
  ];
  const notes = [
    ...classLines(status),
    status.dry_run && "This is a dry run: no valve is connected.",
    status.speed_assumed && "The speed is assumed, so valves open even if the robot stands still.",
    status.fault && "Arming clears the fault.",
  ];
  const paragraphs = (lines, className) => lines.filter(Boolean).map((line) => make("p", { className }, line));
  return [...paragraphs(warnings, "loud"), ...paragraphs(notes, "")];
}

$("arm").onclick = () => ask({
  question: "Arm the robot?",
  particulars: armParticulars(robot.status),
  yes: "Yes, arm",
  premise: (status) => [status.fault, classLines(status)],
  action: () => order("arm", {}, "Not armed", (status) => status.armed || status.arming),
});
$("test").onclick = () => ask({
  question: "Open every valve in turn?",
  particulars: [make("p", {}, "The robot must stand still, with only water in the tank and nobody at the tool.")],
  yes: "Yes, test",
  premise: (status) => status.fault,
  action: () => order("lane-test", { confirm: true }, "No lane test is running", (status) => !isAtRest(status)),
});
$("save").onclick = askToSave;
$("save-measured").onclick = askToSaveCorrections;
$("disarm").onclick = () => {
  closeQuestion();
  disarm();
};

watch(() => {
  showBanner(robot);
  showButtons(robot);
  if (!robot.status) return;
  showTuning(robot.status.tuning);
  if (robot.status !== statusShown) [showReadings, showSelfCheck, showLaneTest, showCameras].forEach((show) => show(robot.status));
  statusShown = robot.status;
});

repeat(VIDEO_MS, async () => {
  let live = false;
  try {
    const response = await api(`preview/${$("camera").value || 1}.jpg`, { waitMs: LOST_MS });
    if ((live = response.status === 200)) await showPicture($("video"), response);
  } finally {
    $("video").hidden = !($("no-video").hidden = live);
  }
});

// The dashboard's buttons and its picture. All else is drawn from the robot's status, each time that is heard.

import { $, api, make, setText, showPicture } from "./common.js";
import { showBanner } from "./dashboard-banner.js";
import { armsElsewhere, hasSectionLeftOut, showBoom } from "./dashboard-boom.js";
import { showField } from "./dashboard-field.js";
import { LOST_MS, disarm, isPending, order, repeat, robot, watch } from "./dashboard-link.js";
import { ask, closeQuestion } from "./dashboard-question.js";
import { classLines, showReadings } from "./dashboard-readings.js";
import { askToSaveCorrections, showSelfCheck, unsavedCorrections } from "./dashboard-self-check.js";
import { askToTest, showToolOrders } from "./dashboard-tool-orders.js";
import { showTools } from "./dashboard-tools.js";
import { askToSave, showTuning } from "./dashboard-tuning.js";
import { isPlain } from "./dashboard-words.js";

const VIDEO_MS = 100;
const ORDERS = "#arm, #test, .test, .prime, #save, #save-measured";
const BUSY = { armed: "it is armed", arming: "it is arming", testing: "lane test running" };
let statusShown = null;

// A button is disabled only together with its reason, which is the first of these that holds.
function disableFor(selector, ...reasons) {
  const reason = reasons.find(Boolean) ?? "";
  for (const button of document.querySelectorAll(selector)) {
    button.disabled = Boolean(reason);
    setText(button.querySelector("small"), reason);
  }
}

function showButtons({ status, lost, live }) {
  setText($("disarm").querySelector("small"), isPending("disarm") ? "waiting for the robot" : "");
  if (!live) return disableFor(ORDERS, status && !lost ? "control is stuck" : "no contact");
  const waiting = (path) => isPending(path) && "waiting for the robot";
  const barred = status.prime?.running ? "priming" : BUSY[status.state] ?? (status.emergency_stop && "release the stop first");
  disableFor("#arm", armsElsewhere(status), !hasSectionLeftOut(status) && barred, waiting("arm"));
  disableFor("#test, .test, .prime", barred, waiting("lane-test"), !status.board_ready && "the board is not ready");
  disableFor("#save", !status.tuning.can_save && "no config file", !status.tuning.unsaved && "nothing has changed", waiting("tuning/save"));
  const allSaved = !unsavedCorrections(status).length && "nothing to save";
  disableFor("#save-measured", !status.tuning.can_save && "no config file", allSaved, waiting("self-check/save"));
}

// A choice of one is not shown.
function offer(select, options) {
  if (String(options.map(([, value]) => value)) === String(Array.from(select.options, ({ value }) => value))) return;
  select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
  select.hidden = options.length < 2;
}

function showViews(status) {
  const { cameras, tools } = status, isUsual = isPlain(status) && (tools[0].spares_crop || !status.model);
  offer($("camera"), Array.from({ length: cameras }, (_, n) => [`Camera ${n + 1} of ${cameras}`, n + 1]));
  offer($("viewer"), tools.map(({ name }) => [`As ${name} sees it`, name]));
  const names = isUsual ? ["weed", "crop", "weed cell"] : ["to treat", "spared", "cell to treat"];
  names.forEach((name, index) => setText($("picture-key").children[index], name));
}

function armParticulars(status) {
  const cropTreated = status.crop_treated ?? [];
  const harmful = status.tools.filter((tool) => !tool.spares_crop).map(({ name }) => name);
  const warnings = [
    cropTreated.length && `CROP WILL BE SPRAYED. The model knows ${cropTreated.join(", ")} as crop, but the config treats it as weed.`,
    harmful.length && !cropTreated.length && (harmful.length < status.tools.length ? `No crop is protected from ${harmful.join(", ")}.` : "No crop is protected."),
  ];
  const notes = [
    ...classLines(status),
    status.dry_run && "This is a dry run: no valve is connected.",
    status.speed_assumed && "The speed is assumed, so valves open even if the robot stands still.",
    status.fault && "Arming clears the fault.",
    status.boom && "This arms every section of the boom that is heard now, and clears its fault.",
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
$("test").onclick = () => askToTest();
$("save").onclick = askToSave;
$("save-measured").onclick = askToSaveCorrections;
$("disarm").onclick = () => {
  closeQuestion();
  disarm();
};

watch(() => {
  showBanner(robot);
  if (robot.status !== statusShown) {
    [showBoom, showTools, showToolOrders, showReadings, showField, showSelfCheck, showViews].forEach((show) => show(robot.status));
  }
  statusShown = robot.status;
  showButtons(robot);
  if (robot.status) showTuning(robot.status);
});

repeat(VIDEO_MS, async () => {
  let live = false;
  try {
    const query = $("viewer").hidden ? "" : `?${new URLSearchParams({ tool: $("viewer").value })}`;
    const response = await api(`preview/${$("camera").value || 1}.jpg${query}`, { waitMs: LOST_MS });
    if ((live = response.status === 200)) await showPicture($("video"), response);
  } finally {
    $("video").hidden = !($("no-video").hidden = live);
  }
});

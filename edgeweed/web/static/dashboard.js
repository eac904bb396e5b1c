import { $, api, attempt, fillTable, make, showPicture, sleep } from "./common.js";

const STATUS_MS = 200, VIDEO_MS = 100, LOST_MS = 1500;
let heardAt = performance.now(), shots = [], knobsShown = false, troublesShown = "", ticket = "";

function banner(look, state, detail) {
  $("banner").className = look;
  if ($("state").textContent !== state) $("state").textContent = state;
  $("detail").textContent = detail;
}

function showState(status) {
  if (status.lane_test?.running) banner("waiting", "LANE TEST", `Valves are opening: lane ${Math.max(0, status.lane_test.lane)}`);
  else if (status.fault) banner("fault", "FAULT, DISARMED", "Mend the cause, then arm again");
  else if (status.arming) banner("waiting", "ARMING", "It will arm as soon as its inputs are healthy");
  else if (!status.armed) banner("", "DISARMED", "No valve will open");
  else banner("armed", "ARMED", status.held ? `Valves are closed: ${status.held}` : "Spraying weeds");

  const lines = Object.entries(status.troubles).map(([subject, words]) => ["alert", `${subject}: ${words}`]);
  if (status.fault) lines.unshift(["alert fault", status.fault]);
  if (troublesShown !== (troublesShown = JSON.stringify(lines))) {
    $("troubles").replaceChildren(...lines.map(([className, words]) => make("div", { className }, words)));
  }
  const test = status.lane_test, busy = status.armed || status.arming || Boolean(test?.running);
  $("arm").disabled = busy;
  $("test").disabled = busy || !status.board_ready;
  $("test-state").textContent = !test || test.running ? "" : test.failure ?? "Every lane was switched, from left to right.";
}

function showLanes(status) {
  if ($("lanes").children.length !== status.shots_by_lane.length) {
    $("lanes").replaceChildren(...status.shots_by_lane.map((_, lane) => make("div", {}, String(lane))));
  }
  // A pulse is shorter than the time between two looks, so a lane that has fired since the last one is lit too.
  status.shots_by_lane.forEach((count, lane) => {
    $("lanes").children[lane].className = status.open_lanes.includes(lane) || count > shots[lane] ? "firing" : "";
  });
  shots = status.shots_by_lane;
  if ($("camera").length !== status.cameras) {
    $("camera").replaceChildren(...Array.from({ length: status.cameras }, (_, n) => new Option(`Camera ${n + 1}`, n + 1)));
    $("camera").hidden = status.cameras < 2;
  }
}

function showFigures(status) {
  const { speed_m_s: speed, top_speed_m_s: top, saved_share: saved, ground_m2: ground } = status;
  const kmH = (mS) => `${(mS * 3.6).toFixed(1)} km/h`;
  $("speed").textContent = speed === null ? "unknown" : kmH(speed);
  $("speed-bar").value = top ? Math.abs(speed) / top : 0;
  $("top-speed").textContent = top === null ? "" : `top safe speed ${kmH(top)}`;
  $("top-speed").title = status.top_speed_limit ? `Set by ${status.top_speed_limit}` : "";
  $("saved").textContent = saved === null ? "-" : `${(100 * saved).toFixed(1)}%`;
  $("treated").textContent = `against broadcast; ${(ground.treated ?? 0).toFixed(1)} m² treated`;
  fillTable($("ground"), ["Outcome", "m²"], Object.entries(ground).map(([outcome, m2]) => [outcome, m2.toFixed(2)]));
  const stages = Object.entries(status.latency_ms).map(([stage, ms]) => [stage, ms.p50.toFixed(1), ms.p99.toFixed(1)]);
  fillTable($("latency"), ["Stage, ms", "p50", "p99"], stages);
  $("frames").textContent = `${status.frames} frames, ${status.frames_dropped} dropped; ${status.pulses_dropped} late pulses`;
}

function showKnobs({ knobs, can_save: canSave, unsaved }) {
  $("save").hidden = !canSave;
  $("save").disabled = !unsaved;
  $("knobs").replaceChildren(...knobs.map(({ key, label, hint, low, high, step, value }) => {
    const shown = make("output", {}, String(value));
    const slider = make("input", { type: "range", id: key, min: low, max: high, step, value });
    slider.oninput = () => (shown.textContent = slider.value);
    slider.onchange = () => attempt("Not tuned", async () => {
      knobsShown = false; // so that a slider is put back if the robot did not take its value
      const reply = await post("tuning", { [key]: slider.valueAsNumber });
      knobsShown = true;
      $("save").disabled = !reply.unsaved;
    });
    return make("label", { htmlFor: key }, label, shown, slider, make("small", {}, hint));
  }));
  knobsShown = true;
}

async function post(path, values = {}) {
  return (await api(path, { method: "POST", body: JSON.stringify(values) })).json();
}

// Not modal, so that the disarm button still works while it is open.
function confirmThen(question, action) {
  $("question").textContent = question;
  $("yes").onclick = () => {
    $("sure").close();
    action();
  };
  $("sure").show();
}

async function repeat(periodMs, step) {
  for (;;) await Promise.all([document.hidden || step().catch(() => {}), sleep(periodMs)]);
}

$("no").onclick = () => $("sure").close();
$("arm").onclick = () => confirmThen("Arm? Valves will open over weeds.", () => attempt("Not armed", () => post(`arm?ticket=${ticket}`)));
$("disarm").onclick = () => {
  $("sure").close();
  attempt("NOT DISARMED. Use the emergency stop", () => post("disarm"));
};
$("test").onclick = () => confirmThen(
  "Every valve will open in turn. Is the robot standing still, with only water in the tank and nobody at the tool?",
  () => attempt("No lane test", () => post(`lane-test?ticket=${ticket}`, { confirm: true })),
);
$("save").onclick = () => attempt("Not saved", async () => showKnobs(await post("tuning/save")));

repeat(STATUS_MS, async () => {
  const status = await (await api("status", { waitMs: LOST_MS })).json();
  heardAt = performance.now();
  ticket = status.ticket; // an order names the status that it was given on, so that it cannot act late
  [showState, showLanes, showFigures].forEach((show) => show(status));
  if (!knobsShown && document.activeElement.type !== "range") showKnobs(await (await api("tuning")).json());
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
setInterval(() => {
  if (performance.now() - heardAt < LOST_MS) return;
  knobsShown = false; // it may come back as another run
  if ($("login").hidden) banner("lost", "NO CONTACT", "The robot may still be armed");
  else banner("lost", "TOKEN NEEDED", "The robot may be armed");
}, STATUS_MS);

// What the cameras and the speed source have found out about each other, and the offer to save it.

import { $, fillTable, make, setText } from "./common.js";
import { order, robot } from "./dashboard-link.js";
import { ask } from "./dashboard-question.js";

const NOT_YET = "not measured yet";

const figure = (value, unit) => (value === null ? NOT_YET : `${value} ${unit}`);
const change = ({ label, stated, measured }) => `${label}: ${stated ?? "not stated"} → ${measured}`;
export const unsavedCorrections = (status) => status.self_check?.corrections.filter(({ saved }) => !saved) ?? [];

function cameraRows(camera, index, all) {
  const whose = all.length > 1 ? `Camera ${index + 1}` : "Camera";
  if (camera.flaw) return [[whose, camera.flaw]];
  const perhaps = camera.unknown_delay_ms ? `, and up to ${camera.unknown_delay_ms} ms more` : "";
  return [
    [`${whose}: view's width`, figure(camera.view_width_mm, "mm")],
    ...(camera.height_mm === null ? [] : [[`${whose}: height`, `${camera.height_mm} mm`]]),
    [`${whose}: later than stated`, camera.late_ms === null ? NOT_YET : `${camera.late_ms} ms${perhaps}`],
  ];
}

export function showSelfCheck(status) {
  const check = status.self_check;
  $("self-check").hidden = !check;
  if (!check) return;
  const [after, before, beside] = ["after", "before", "beside"].map((side) => Math.round(check.buffer_growth_mm[side]));
  fillTable($("measured"), ["Motion from", `the ${check.motion_from}`], [
    ["Crop buffer wider by", `${before} mm before, ${after} after, ${beside} beside`],
    ...check.cameras.flatMap(cameraRows),
    ["Speed: later than stated", figure(check.speed_late_ms, "ms")],
    ["Side slip", figure(check.side_slip_deg, "°")],
  ]);
  const lines = check.corrections.map((each) => change(each) + (each.saved ? " (saved)" : ""));
  setText($("corrections"), lines.length ? `In use in place of the config. ${lines.join(". ")}.` : "");
}

export function askToSaveCorrections() {
  const offered = unsavedCorrections(robot.status);
  const isSaved = (status) => !unsavedCorrections(status).some(({ name }) => offered.some((each) => each.name === name));
  ask({
    question: "Save what was measured?",
    particulars: offered.map((each) => make("p", {}, change(each))),
    yes: "Save",
    premise: (status) => unsavedCorrections(status).map(({ name }) => name),
    action: () => {
      order("self-check/save", Object.fromEntries(offered.map(({ name, measured }) => [name, measured])), "Not saved", isSaved);
    },
  });
}

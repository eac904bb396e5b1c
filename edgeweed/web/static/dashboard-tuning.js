// Tuning. The page shows only the robot's own values. A new one is made up in a question, and sent once it is confirmed.

import { $, make, setText } from "./common.js";
import { order, robot } from "./dashboard-link.js";
import { ask } from "./dashboard-question.js";

const STEPS = [-5, -1, 1, 5];
const savedBefore = {}; // by key, so that a save can be undone too

const knobOf = (status, key) => status.tuning.knobs.find((knob) => knob.key === key);
const tidy = (number) => Number(number.toFixed(6));
const undoValue = ({ key, value, saved }) => (value === saved ? savedBefore[key] : saved);

function askToTune(key, pickStart) {
  const knob = knobOf(robot.status, key), { label, hint, low, high, step, value, saved } = knob;
  const shown = make("output", { id: "draft" });
  let draft;
  const setDraft = (wanted) => {
    draft = Math.min(high, Math.max(low, tidy(wanted)));
    shown.textContent = `${value} → ${draft}`;
  };
  setDraft(pickStart(knob));
  const stepper = (count) => {
    const name = `${count < 0 ? "-" : "+"}${tidy(Math.abs(count) * step)}`;
    return make("button", { onclick: () => setDraft(draft + count * step) }, name);
  };
  const effect = robot.status.armed ? " The robot is armed, and takes it at once." : "";
  ask({
    question: label,
    particulars: [
      shown,
      make("div", { className: "row steps" }, ...STEPS.map(stepper)),
      make("p", {}, `Saved: ${saved}. Range: ${low} to ${high}. ${hint}${effect}`),
    ],
    yes: "Apply",
    premise: (status) => knobOf(status, key),
    action: () => order("tuning", { [key]: draft }, "Not tuned", (status) => knobOf(status, key)?.value === draft),
  });
}

export function askToSave() {
  const moved = robot.status.tuning.knobs.filter(({ value, saved }) => value !== saved);
  const isSaved = (status) => moved.every(({ key, value }) => knobOf(status, key)?.saved === value);
  ask({
    question: "Save to the config?",
    particulars: moved.map(({ label, value, saved }) => make("p", {}, `${label}: ${saved} → ${value}`)),
    yes: "Save",
    premise: (status) => status.tuning,
    action: () => {
      moved.forEach(({ key, saved }) => (savedBefore[key] = saved));
      order("tuning/save", Object.fromEntries(moved.map(({ key, value }) => [key, value])), "Not saved", isSaved);
    },
  });
}

function makeRow({ key, label }, prefix) {
  return make(
    "div", { id: key, className: "knob" },
    make("span", { className: "name" }, label.slice(prefix.length)),
    make("div", { className: "values" }, make("output"), make("small")),
    make("button", { className: "undo", onclick: () => askToTune(key, undoValue) }),
    make("button", { className: "change", onclick: () => askToTune(key, (knob) => knob.value) }, "Change"),
  );
}

// Rows are kept from one look to the next, or a button would be gone between a finger's landing and its lifting.
function keepRows(place, knobs, prefix = "") {
  if (String(knobs.map((knob) => knob.key)) !== String(Array.from(place.children, (row) => row.id))) {
    place.replaceChildren(...knobs.map((knob) => makeRow(knob, prefix)));
  }
}

// Where there are several tools, each has its own keys in its own group.
export function showTuning({ tuning: { knobs }, tools }) {
  const groups = $("tool-orders").querySelectorAll(".knobs"), isGrouped = (knob) => groups.length && knob.table === "tool";
  groups.forEach((group, index) => keepRows(group, knobs.filter((knob) => isGrouped(knob) && knob.index === index), `${tools[index].name}: `));
  keepRows($("knobs"), knobs.filter((knob) => !isGrouped(knob)));
  for (const knob of knobs) {
    const row = $(knob.key), undo = row.querySelector(".undo"), isSaved = knob.value === knob.saved;
    row.classList.toggle("unsaved", !isSaved);
    setText(row.querySelector("output"), String(knob.value));
    setText(row.querySelector("small"), isSaved ? "as saved" : `saved: ${knob.saved}`);
    setText(undo, `Back to ${undoValue(knob)}`);
    undo.hidden = !robot.live || [undefined, knob.value].includes(undoValue(knob));
    row.querySelector(".change").hidden = !robot.live;
  }
}

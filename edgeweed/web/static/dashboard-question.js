// Every change but a disarm is confirmed here. It is no modal dialog, since DISARM must work while it is open.

import { $ } from "./common.js";
import { fadeLater, notify, robot, watch } from "./dashboard-link.js";

const DOUBLE_TAP_MS = 700;
let asked = null, tappedAt = -Infinity, guardedAt = -Infinity;

// After a tap that opens or closes the question, something else lies under the finger. Taps count again after a pause.
export const followsATap = (event) => Math.abs(event.timeStamp - guardedAt) <= DOUBLE_TAP_MS;

addEventListener("click", (event) => {
  tappedAt = event.timeStamp;
  if (event.target.closest("#disarm") || !followsATap(event)) return;
  guardedAt = tappedAt;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

const unsent = (why) => `Nothing was sent: ${why} while the question was open.`;

function setOpen(question) {
  asked = question;
  guardedAt = tappedAt;
  $("sure").hidden = !question;
  $("scroller").inert = Boolean(question);
}

// `premise` and `stateOf` pick from a status what the answer rests on. If that changes, the question is withdrawn.
// With no `action`, it has the button that must be held in place of its yes.
export function ask({ question, particulars, yes, premise, action, onClose, stateOf = ({ state }) => state, withdrawn = unsent }) {
  const now = () => JSON.stringify([robot.live, stateOf(robot.status), robot.status.stops, premise(robot.status)]);
  setOpen({ now, then: now(), action, onClose, withdrawn, opener: document.activeElement });
  $("yes").hidden = !($("hold").hidden = Boolean(action));
  $("no").textContent = action ? "Cancel" : "Done";
  $("question").textContent = question;
  $("particulars").replaceChildren(...particulars);
  $("question-body").scrollTop = 0;
  $("yes").textContent = yes;
  $("no").focus();
}

export function closeQuestion() {
  if (!asked) return;
  const { opener, onClose } = asked;
  onClose?.();
  setOpen(null);
  opener.focus({ preventScroll: true });
}

$("no").onclick = closeQuestion;
addEventListener("keydown", (event) => event.key === "Escape" && closeQuestion());
$("yes").onclick = () => {
  const { action } = asked;
  closeQuestion();
  action();
};

watch(() => {
  if (!asked || asked.now() === asked.then) return;
  const { withdrawn } = asked;
  closeQuestion();
  const why = robot.live ? "something changed on the robot" : "the robot stopped answering";
  fadeLater("order", notify("order", withdrawn(why)));
});

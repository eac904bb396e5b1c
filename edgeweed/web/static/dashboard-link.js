// The link to the robot: its newest status, the orders sent to it, and what became of them.

import { $, ApiError, UNKNOWN_RESULT, api, setLines, sleep } from "./common.js";

const STATUS_MS = 200, NOTICE_MS = 15_000;
export const LOST_MS = 1500;

// `status` is the last that was heard. It is not `live` without contact, or while the control thread is stuck.
export const robot = { status: null, lost: false, live: false, starting: null };

const watchers = [], notices = new Map(), pending = new Set();
let heardAt = -Infinity, lostTimer = setTimeout(loseContact, LOST_MS);

export const watch = (watcher) => watchers.push(watcher);
export const isAtRest = (status) => ["disarmed", "fault"].includes(status.state);

export async function repeat(periodMs, step) {
  for (;;) await Promise.all([document.hidden || step().catch(() => {}), sleep(periodMs)]);
}

function refresh() {
  robot.live = Boolean(robot.status) && !robot.lost && !robot.status.troubles.control;
  watchers.forEach((watcher) => watcher());
  setLines($("message"), Array.from(notices.values(), (notice) => notice.words));
}

function loseContact() {
  robot.lost = true;
  refresh();
}

function hear(status, askedAt) {
  // Answers can overtake each other. Only those are compared by `steps`, which starts again with each run.
  if (askedAt < heardAt && status.steps < robot.status.steps) return;
  heardAt = performance.now();
  Object.assign(robot, { status, lost: false, starting: null });
  clearTimeout(lostTimer);
  lostTimer = setTimeout(loseContact, LOST_MS);
  for (const [name, notice] of notices) {
    if (askedAt > notice.at && !status.troubles.control && notice.review(status)) notices.delete(name);
  }
  refresh();
}

async function look() {
  const askedAt = performance.now();
  try {
    hear(await (await api("status", { waitMs: LOST_MS })).json(), askedAt);
  } catch (error) {
    // The status answers 503 only before the robot has started, while it builds an engine.
    robot.starting = error.status === 503 && error.message.startsWith("it is starting") ? error.message : null;
    if (error.status === 401 || robot.starting) loseContact();
    else if (!(error instanceof ApiError)) reportError(error);
  }
}

// What a refusal can be about. Once any of it has changed, the refusal may no longer be true.
function situation({ state, board_ready: ready, speed_m_s: speed, troubles, tuning }) {
  return JSON.stringify([state, ready, Math.abs(speed) < 0.05, Object.keys(troubles), tuning]);
}

// `review` is handed each later status, and says whether the notice is over. A name has one notice at a time.
export function notify(name, words, review = () => false) {
  const notice = { words, review, at: performance.now() };
  notices.set(name, notice);
  refresh();
  return notice;
}

export function fadeLater(name, notice) {
  setTimeout(() => notices.get(name) === notice && notices.delete(name) && refresh(), NOTICE_MS);
}

const withTicket = () => `?ticket=${encodeURIComponent(robot.status.ticket)}`;

// An order that is repeated, and whose sender deals with its failure.
export async function request(path, values, waitMs) {
  const askedAt = performance.now();
  hear(await (await api(path + withTicket(), { method: "POST", body: JSON.stringify(values), waitMs })).json(), askedAt);
}

// Returns the error, if there is one.
async function post(path, query, values) {
  const askedAt = performance.now(), sent = { path };
  pending.add(sent);
  refresh();
  try {
    const answer = await (await api(path + query, { method: "POST", body: JSON.stringify(values) })).json();
    if (answer.ticket) hear(answer, askedAt);
    else await look();
  } catch (error) {
    return error;
  } finally {
    pending.delete(sent);
    refresh();
  }
}

export const isPending = (path) => Array.from(pending).some((sent) => sent.path === path);

// The ticket names the status that the operator acted on, so the robot refuses an order that comes late.
// `verdict` is as in "Not armed", and `isDone` says whether a status shows the order carried out.
export async function order(path, values, verdict, isDone) {
  notices.delete("order");
  const error = await post(path, withTicket(), values);
  if (!error) return;
  const before = situation(robot.status);
  const report = (why) => fadeLater("order", notify("order", `${verdict}: ${why}`, (now) => situation(now) !== before));
  if (!error.resultIsUnknown && error.status !== 503) return report(error.message);
  notify("order", `${UNKNOWN_RESULT} Check the connection.`, (now) => {
    if (isDone(now)) return true;
    report("the order got no answer; try again");
  });
}

// It needs no ticket, and its warning stays until the robot is seen to be at rest.
export async function disarm() {
  notices.delete("order");
  const error = await post("disarm", "", {});
  if (!error) {
    notices.delete("disarm");
    return refresh();
  }
  const verdict = error.resultIsUnknown ? UNKNOWN_RESULT : "NOT DISARMED."; // the banner gives the cause
  const notice = notify("disarm", `${verdict} Use the emergency stop.`, (now) => {
    notice.words = "NOT DISARMED. Use the emergency stop, or press DISARM again.";
    return isAtRest(now) && !isPending("arm") && !isPending("lane-test");
  });
}

// Timers stand still while a phone sleeps, so what the page last heard may be hours old when it wakes.
document.addEventListener("visibilitychange", () => document.hidden && loseContact());
repeat(STATUS_MS, look);

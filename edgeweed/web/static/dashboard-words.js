// How the dashboard speaks of tools, lanes and amounts.

import { make } from "./common.js";

const KINDS = { spray: "spray", hoe: "hoe", point: "point tool" };

// Ground that is closed for these was never meant to be treated.
export const ON_PURPOSE = ["outside the field", "no-spray zone", "section off", "treated earlier"];

export const sentence = (words) => words.charAt(0).toUpperCase() + words.slice(1);
export const kmH = (mS) => `${(mS * 3.6).toFixed(1)} km/h`;
export const percent = (share) => `${Math.floor(100 * share + 1e-6)}%`; // down, so that 100% means all
export const sum = (numbers) => Object.values(numbers).reduce((total, each) => total + each, 0);
export const listed = (names) => names.join(", ") || "nothing";

// A share of the ground that passed a tool and was open to it.
export function shareOfGround(m2, ground) {
  return Math.min(1, m2 / (sum(ground) - sum(ON_PURPOSE.map((reason) => ground[reason] ?? 0))) + 0.001);
}

// One spray tool needs no name, and no card of its own.
export const isPlain = ({ tools }) => tools.length === 1 && tools[0].kind === "spray";
export const laneWord = ({ kind }) => (kind === "hoe" ? "blade" : "lane");
export const titleOf = ({ name, kind }) => [make("bdi", {}, name), make("small", {}, KINDS[kind])];

// It changes only when the robot is started with another config.
export const layoutOf = (tools) => JSON.stringify(tools.map(({ name, kind, lanes }) => [name, kind, lanes.length]));

// [0, 1, 2, 5] is "lanes 0-2, 5".
export function lanesText(tool, lanes) {
  const firsts = lanes.filter((lane) => !lanes.includes(lane - 1)), lasts = lanes.filter((lane) => !lanes.includes(lane + 1));
  const runs = firsts.map((first, run) => (first === lasts[run] ? first : `${first}-${lasts[run]}`));
  return `${laneWord(tool)}${lanes.length > 1 ? "s" : ""} ${runs.join(", ")}`;
}

// A tool's closed lanes, by reason.
export function closedLanes(tool) {
  const closed = new Map();
  tool.lanes.forEach(({ closed_by: reason }, lane) => reason && closed.set(reason, [...(closed.get(reason) ?? []), lane]));
  return closed;
}

// Such as "lanes 0-3 of grass". A lone tool is not named, and a whole one goes by its name alone.
export function placeText(status, tool, lanes) {
  if (status.tools.length === 1) return lanesText(tool, lanes);
  return lanes.length === tool.lanes.length ? `all of ${tool.name}` : `${lanesText(tool, lanes)} of ${tool.name}`;
}

// A wide boom's sections, as its leader hears of them. A follower has none to show.

import { $, make } from "./common.js";
import { kmH } from "./dashboard-words.js";

const sections = (status) => status?.boom?.sections ?? [];

// Why each lane of the whole boom is closed, or null. A section that is not heard has as many lanes as this one.
export function boomClosures(status) {
  const own = status.lanes.map((lane) => lane.closed_by);
  const ofSection = (each) => (each.section === status.boom.section ? own : each.closed_by ?? own.map(() => each.state));
  return sections(status).length ? sections(status).flatMap(ofSection) : own;
}

// Arming again takes in such a section, and the others work on.
export const hasSectionLeftOut = (status) => status.armed && sections(status).some(({ state }) => ["disarmed", "fault"].includes(state));

export const armsElsewhere = ({ boom }) => boom && boom.section !== boom.leader && `arm on section ${boom.leader}`;

// The leader's top speed stands beside the speed, so a section's own is shown only where it is clearly lower.
function row({ section, state, closed_by: closedBy, shots, top_speed_m_s: topSpeed }, status) {
  const isSlower = topSpeed != null && topSpeed < 0.95 * (status.top_speed_m_s ?? Infinity);
  const look = (reason) => (state === "disarmed" ? "off" : reason ? "closed" : "ready");
  const lanes = (closedBy ?? [state]).map((reason) => make("div", { className: look(reason), title: reason ?? "ready" }));
  const facts = [state, shots != null && `${shots} shots`, isSlower && `top ${kmH(topSpeed)}`];
  const words = `${section}${section === status.boom.leader ? " (leader)" : ""}: ${facts.filter(Boolean).join(", ")}`;
  return make("div", {}, make("small", {}, words), make("div", { className: "lanes" }, ...lanes));
}

export function showBoom(status) {
  $("boom").hidden = !sections(status).length;
  $("boom-sections").replaceChildren(...sections(status).map((each) => row(each, status)));
}

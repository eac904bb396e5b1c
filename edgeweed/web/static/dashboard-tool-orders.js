// Each tool's own place for its tuning, its lane test and its priming.

import { $, make, setText } from "./common.js";
import { isAtRest, order, robot } from "./dashboard-link.js";
import { askToPrime } from "./dashboard-prime.js";
import { ask } from "./dashboard-question.js";
import { laneWord, layoutOf, sentence, titleOf } from "./dashboard-words.js";

let layout = "";

// Without a tool, every one is tested.
export function askToTest(tool) {
  const tools = tool ? [tool] : robot.status.tools, has = (kind) => tools.some((each) => each.kind === kind);
  const acts = [has("spray") && "open every valve", has("hoe") && "move every blade"].filter(Boolean).join(" and ");
  const water = has("spray") ? "only water in the tank and " : "";
  ask({
    question: `${sentence(acts)}${tool ? ` of ${tool.name}` : ""} in turn?`,
    particulars: [make("p", {}, `The robot must stand still, with ${water}nobody at the tool.`)],
    yes: "Yes, test",
    premise: (status) => status.fault,
    action: () => order("lane-test", { confirm: true, tool: tool?.name }, "No lane test is running", (status) => !isAtRest(status)),
  });
}

const button = (className, onclick, name) => make("button", { className, onclick }, name, make("small"));
const primeButton = (tool) => (tool.kind === "spray" ? [button("prime", () => askToPrime(tool), "Prime or flush")] : []);

function makeGroup(tool) {
  const test = tool.kind === "point" ? [] : [button("test", () => askToTest(tool), `Test its ${laneWord(tool)}s`)];
  return make(
    "details", {},
    make("summary", {}, ...titleOf(tool)),
    make("div", { className: "knobs" }),
    make("div", { className: "row" }, ...test, ...primeButton(tool)),
  );
}

export function showToolOrders({ tools, lane_test: test }) {
  const result = test?.failure ?? "every lane was switched, from left to right";
  setText($("test-state"), !test || test.running ? "" : `Last time, ${result}.`);
  if (layout === layoutOf(tools)) return;
  layout = layoutOf(tools);
  const isAlone = tools.length === 1;
  $("tool-orders").replaceChildren(...(isAlone ? [] : tools.map(makeGroup)));
  $("lone-prime").replaceChildren(...(isAlone ? primeButton(tools[0]) : []));
  $("test").firstChild.data = isAlone ? `Test the ${laneWord(tools[0])}s` : "Test every tool";
  $("test").hidden = tools.every(({ kind }) => kind === "point");
}

// The two sheets that follow the tapping: the training's progress, and the model's check.

import { $, api, make, setLines, setText, showPicture } from "./common.js";

export function showTraining({ stages, stage, done, seconds_left }) {
  if ($("stages").children.length !== stages.length) $("stages").replaceChildren(...stages.map((words) => make("li", {}, words)));
  [...$("stages").children].forEach((item, at) => {
    item.classList.toggle("done", at < stage);
    item.ariaCurrent = at === stage ? "step" : null;
  });
  if (done === null) $("progress").removeAttribute("value");
  else $("progress").value = done;
  const minutes = Math.ceil(seconds_left / 60);
  setText($("time-left"), seconds_left === null ? "" : minutes > 1 ? `About ${minutes} minutes left.` : "About a minute left.");
}

const percent = (share, digits) => (share === null ? "–" : `${(100 * share).toFixed(digits)}%`);

// `open` is called with the photo and the place of a picture that is chosen.
export function showResult(result, open) {
  const { check } = result, { crop_taps, weed_taps } = check;
  $("verdict").classList.toggle("fit", result.fit);
  setText($("verdict-title"), result.fit ? "Fit for a trial with water" : "Not fit to spray");
  setLines($("verdict-words"), result.advice);
  setText($("weeds-found"), percent(check.weeds_found, 0));
  setText($("crop-at-risk"), percent(check.crop_at_risk, 1));
  setText($("weeds-basis"), `It found ${check.weed_taps_found} of ${weed_taps} weed taps.`);
  setText($("crop-basis"), `It would spray ${check.crop_taps_sprayed} of ${crop_taps} crop taps.`);
  setText($("basis"), result.basis);
  setText($("config-title"), result.fit ? "Put this in robot.toml" : "To watch it, disarmed, put this in robot.toml");
  setText($("config"), result.config.trim());
  setText($("built"), result.built);
  $("worst").replaceChildren(...check.worst.map((worst, at) => {
    const picture = make("img", { alt: `What the model makes of ${worst.photo}` });
    api(`worst/${at}.jpg`, { waitMs: 30000 }).then((answer) => showPicture(picture, answer)).catch(() => {});
    const caption = make("small", {}, `${worst.photo}: open it to correct it`);
    return make("button", { onclick: () => open(worst.photo, { x: worst.x_px, y: worst.y_px }) }, picture, caption);
  }));
}

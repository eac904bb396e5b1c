// The teaching page: tap, train, and read the check.

import { $, api, attempt, make, say, setText, sleep } from "./common.js";
import { showResult, showTraining } from "./teach-result.js";
import { Taps } from "./teach-taps.js";
import { Viewer } from "./teach-viewer.js";

const POLL_MS = 1000, SLOW_MS = 30000;
const viewer = new Viewer($("photo")), taps = new Taps();
const earlier = []; // the photos to go back to
let lesson = null, photo = null, chosen = "crop", isBrushing = false;
let shownModel = null, overlayState = "none", overlays = 0, openings = 0, looks = 0;

const bitmap = async (answer) => createImageBitmap(await answer.blob());
const named = (name) => lesson.photos.find((each) => each.name === name);

function showSheet(id) {
  if ($(id).hidden) scrollTo(0, 0);
  for (const each of ["tapping", "training", "result"]) $(each).hidden = each !== id;
}

async function open(next, ring = null, remember = true) {
  const opening = ++openings, image = await bitmap(await api(`photos/${next.number}.jpg`, { waitMs: SLOW_MS }));
  if (opening !== openings) return;
  if (remember && photo && photo.number !== next.number) earlier.push(photo);
  photo = next;
  viewer.show(image, photo.width_px, photo.height_px, ring);
  overlayState = "stale";
  render();
  await fetchOverlay();
}

async function fetchOverlay() {
  const [asked, number] = [++overlays, photo.number];
  try {
    const answer = await api(`photos/${number}/overlay.png`, { waitMs: SLOW_MS });
    const overlay = answer.status === 200 ? await bitmap(answer) : null;
    if (asked !== overlays || number !== photo.number) return;
    viewer.setOverlay(overlay);
    overlayState = answer.status === 202 ? "waiting" : "shown";
  } catch {
    overlayState = "waiting"; // the next look at the lesson asks again
  }
  $("photo").dataset.overlay = overlayState;
  renderHint();
}

function renderHint() {
  const ringWords = viewer.hasRing ? "What is in the ring? Choose below, and tap it." : "";
  const brushWords = isBrushing ? "One finger paints. Two move the photo." : ringWords;
  setText($("hint"), overlayState === "waiting" ? "Tap away: the colours will follow in a moment." : brushWords);
  $("hint").hidden = !$("hint").textContent;
}

function render() {
  if (!Object.hasOwn(taps.classes, chosen)) chosen = Object.keys(taps.classes)[0];
  const names = Object.keys(taps.classes), buttons = $("classes").children;
  if (buttons.length !== names.length) $("classes").replaceChildren(...names.map(classButton));
  names.forEach((name, at) => {
    const count = taps.list.filter((tap) => tap.class === name && !tap.radius_px).length;
    buttons[at].ariaPressed = name === chosen;
    setText(buttons[at].lastChild, count === 1 ? "1 tap" : `${count} taps`);
  });
  [$("undo").disabled, $("back").disabled, $("next").disabled] = [!taps.canUndo, !earlier.length, !photo];
  $("brush").ariaPressed = isBrushing;
  viewer.brushRole = isBrushing ? taps.classes[chosen] : null;
  viewer.marks = taps.list.filter((tap) => tap.photo === photo?.name).map((tap) => ({ ...tap, role: taps.classes[tap.class], tap }));
  viewer.draw();
  if (photo) setText($("where"), `${photo.number + 1} of ${lesson.photos.length} · ${photo.name}`);
  renderHint();
}

function classButton(name) {
  const onclick = () => ((chosen = name), render());
  return make("button", { className: taps.classes[name], title: name, onclick }, name, make("small"));
}

async function look() {
  const asked = ++looks, now = await (await api("lesson", { waitMs: SLOW_MS })).json(), before = lesson;
  if (asked !== looks) return;
  if (before && before.id !== now.id) return location.reload(); // another lesson has taken this address
  if (!before) await taps.open(now.id);
  else if (now.taps !== taps.list.length && !taps.unsaved) await taps.load();
  lesson = now;
  setText($("advice"), now.advice.words);
  $("advice").parentElement.classList.toggle("enough", now.advice.is_enough);
  $("train").disabled = !now.advice.can_train;
  $("to-result").hidden = !now.result;
  if (now.failure && now.failure !== before?.failure) say(`No model was made: ${now.failure}`);
  if (now.training) {
    showTraining(now.training);
    showSheet("training");
  } else if (now.result && now.result.model !== shownModel) {
    shownModel = now.result.model;
    showResult(now.result, (name, ring) => attempt("Not opened", () => (showSheet("tapping"), open(named(name), ring))));
    showSheet(before || now.result_is_current ? "result" : "tapping");
  } else if (!$("training").hidden) showSheet("tapping");
  if (!photo && now.photos.length) await open(named(taps.list.at(-1)?.photo) ?? now.photos[0]);
  else if (overlayState === "waiting") fetchOverlay();
  render();
}

viewer.onTap = (pixel, mark) => {
  showColours(true);
  const tap = { photo: photo.name, ...pixel, class: chosen };
  taps.change(mark?.class === chosen ? [] : [tap], mark ? [mark.tap] : []);
};
viewer.onStroke = (dabs) => {
  showColours(true);
  taps.change(dabs.map(({ x_px, y_px, radius_px }) => ({ photo: photo.name, x_px, y_px, class: chosen, radius_px })));
};
taps.onChange = () => lesson && render();
taps.onSaved = () => photo && fetchOverlay();

function showColours(shown) {
  viewer.showsColours = $("colours").ariaPressed = shown;
  viewer.draw();
}

$("zoom-in").onclick = () => viewer.zoomBy(1.6);
$("zoom-out").onclick = () => viewer.zoomBy(1 / 1.6);
$("colours").onclick = () => showColours(!viewer.showsColours);
$("brush").onclick = () => ((isBrushing = !isBrushing), render());
$("message").onclick = () => say("");
$("tap-more").onclick = () => showSheet("tapping");
$("to-result").onclick = () => showSheet("result");
$("back").onclick = () => attempt("Not opened", () => open(earlier.pop(), null, false));
$("undo").onclick = () => attempt("Not opened", async () => {
  const changed = named(taps.undo());
  if (changed && changed.number !== photo.number) await open(changed);
});
$("next").onclick = () => attempt("No next photo", async () => {
  const seen = [...earlier, photo].slice(-200).map((each) => each.number);
  const lead = await (await api(`next?seen=${seen}`, { waitMs: SLOW_MS })).json();
  await open(lead.photo, lead.ring);
});
$("train").onclick = () => attempt("Not started", async () => {
  if (taps.unsaved) throw new Error("some taps are not saved yet; try again in a moment");
  await api("training", { method: "POST", waitMs: SLOW_MS });
  await look();
});
$("stop").onclick = () => confirm("Stop making this model? Your taps are kept.") && attempt("Not stopped", () => api("training", { method: "DELETE" }));

$("add-class").onclick = () => {
  [$("species").value, $("naming-error").hidden] = ["", true];
  $("naming").showModal();
};
// A keyboard's Enter would choose the first role unasked, and a wrong role kills crop.
$("species").onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), $("species").blur());
$("naming").onsubmit = async (event) => {
  const [name, role] = [$("species").value.trim(), event.submitter.value];
  if (!role) return;
  event.preventDefault();
  try {
    await taps.addClass(name, role);
    chosen = name;
    $("naming").close();
    render();
  } catch (error) {
    Object.assign($("naming-error"), { hidden: false, textContent: `Not added: ${error.message}` });
  }
};

for (;;) {
  const isLost = await look().then(() => false, (error) => error.status !== 401);
  setText($("offline"), `No answer from the computer. ${taps.unsaved ? "Your new taps wait on this phone." : "Trying again."}`);
  $("offline").hidden = !isLost;
  await sleep(photo ? POLL_MS : POLL_MS / 4);
}

// Sends the queue's photos one at a time, and shows how far it is and what failed.

import { $, api, attempt, make } from "./common.js";
import { untilAnswered } from "./scout-link.js";
import * as queue from "./scout-queue.js";

const UPLOAD_WITHIN_MS = 150_000; // the server allows 120 s for the bytes, and then recognises them
const waiting = () => queue.entries().filter((entry) => !entry.failure);
const failed = () => queue.entries().filter((entry) => entry.failure);
const photos = (count) => `${count} ${count === 1 ? "photo" : "photos"}`;
let isSending = false, doneCount = 0, failuresShown = "";

function showQueue() {
  const left = waiting().length, done = `${photos(doneCount)} done`;
  $("progress").textContent = left ? `${done}, ${left} to go` : doneCount ? done : "or drop them on this page";
  $("stop").hidden = !left;
  const lines = failed().map(({ name, failure }) => (failure.startsWith(name) ? failure : `${name}: ${failure}`));
  if (failuresShown === (failuresShown = JSON.stringify(lines))) return;
  $("failed").hidden = !lines.length;
  $("failed-count").textContent = `${photos(lines.length)} without a result:`;
  $("failures").replaceChildren(...lines.map((line) => make("li", {}, line)));
}

// Gives the result, or null if the entry was stopped first.
async function send(entry, maxUploadMb) {
  const file = await queue.fileOf(entry);
  if (!file) throw new Error("the browser did not keep it when the page was closed; choose it again");
  if (file.size > maxUploadMb * 1e6) throw new Error(`it is over the limit of ${maxUploadMb} MB`);
  // Read first, because fetch reports a file that has gone as a network failure, which would be retried for ever.
  const body = await file.arrayBuffer().catch(() => {
    throw new Error("it cannot be read; choose it again");
  });
  // With the key, the server stores a photo once even if its answer was lost and it is sent again.
  const request = { method: "POST", body, headers: { "idempotency-key": entry.key }, waitMs: UPLOAD_WITHIN_MS };
  const path = `photos?${new URLSearchParams({ name: entry.name })}`;
  return (await untilAnswered(() => api(path, request), () => queue.isWaiting(entry)))?.json();
}

// `limitMb` is a promise of the largest upload. Sending starts once it is known, with what an earlier visit left.
export function startUploads({ limitMb, onChosen, onResult }) {
  async function sendAll() {
    showQueue();
    if (isSending) return;
    isSending = true;
    const maxUploadMb = await limitMb;
    for (let entry; (entry = waiting()[0]); showQueue()) {
      try {
        const photo = await send(entry, maxUploadMb);
        if (!photo) continue;
        queue.remove(entry);
        doneCount += 1;
        onResult(photo);
      } catch (error) {
        if (error.status === 401) break; // signing in reloads the page, which sends the rest
        queue.mark(entry, error.message);
      }
    }
    isSending = false;
  }

  const change = (action) => attempt("Not all photos were queued", action).then(sendAll);
  const choose = (files) => change(() => {
    if (!waiting().length) doneCount = 0;
    onChosen();
    queue.add(files);
  });

  $("files").onchange = () => {
    choose([...$("files").files]);
    $("files").value = ""; // or choosing the same photo again would be no change
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    choose([...event.dataTransfer.files]);
  };
  $("stop").onclick = () => change(() => waiting().forEach((entry) => queue.mark(entry, "stopped")));
  $("retry").onclick = () => change(() => failed().forEach((entry) => queue.mark(entry, null)));
  $("dismiss").onclick = () => change(() => failed().forEach(queue.remove));
  addEventListener("storage", showQueue);
  sendAll();
}

// Requests over a link that drops.

import { $, api, sleep } from "./common.js";

const READ_WITHIN_MS = 20_000, FIRST_PAUSE_MS = 250, LONGEST_PAUSE_MS = 4000;
const PASSING = [0, 408, 502, 503, 504]; // no answer, too slow, or busy
const unanswered = new Set();

// Repeats `request` until it gets a lasting answer. Gives null if it is no longer wanted by then.
export async function untilAnswered(request, isWanted = () => true) {
  try {
    for (let pauseMs = FIRST_PAUSE_MS; isWanted(); pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await request();
      } catch (error) {
        if (!PASSING.includes(error.status)) throw error;
      }
      $("offline").hidden = !unanswered.add(request).size;
      await sleep(pauseMs);
    }
    return null;
  } finally {
    unanswered.delete(request);
    $("offline").hidden = !unanswered.size;
  }
}

export const read = (path, isWanted) => untilAnswered(() => api(path, { waitMs: READ_WITHIN_MS }), isWanted);

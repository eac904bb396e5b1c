// The taps. A change shows at once, and waits in this browser's storage until the server has saved it.

import { api, say, sleep } from "./common.js";

const RETRY_MS = 1000;
const key = (tap) => JSON.stringify([tap.photo, tap.x_px, tap.y_px, tap.class, tap.radius_px]);

export class Taps {
  classes = {};
  list = [];
  onChange = () => {};
  onSaved = () => {};
  #storageKey; #waiting = []; #undoing = []; #isSending = false; #changes = 0;

  get unsaved() {
    return this.#waiting.length;
  }

  async open(lessonId) {
    this.#storageKey = `unsaved taps of ${lessonId}`;
    this.#waiting = JSON.parse(localStorage[this.#storageKey] ?? "[]");
    await this.load();
    this.#send();
  }

  // Another phone may be tapping too.
  async load() {
    const changes = this.#changes, saved = await (await api("taps")).json();
    if (changes !== this.#changes) return; // the answer may lack a change that was saved meanwhile
    [this.classes, this.list] = [saved.classes, saved.taps];
    this.#waiting.forEach((change) => this.#apply(change));
    this.onChange();
  }

  change(add, remove = []) {
    this.#undoing.push({ add: remove, remove: add });
    this.#queue({ add, remove });
  }

  // Returns the photo that it changed. After a reload, it takes back the last tap, or the last run of the brush.
  undo() {
    const change = this.#undoing.pop() ?? { add: [], remove: this.#lastTouch() };
    this.#queue(change);
    return [...change.add, ...change.remove][0].photo;
  }

  get canUndo() {
    return this.#undoing.length + this.list.length > 0;
  }

  async addClass(name, role) {
    await post({ classes: { [name]: role } });
    this.classes = { ...this.classes, [name]: role };
    this.#changes++;
  }

  #lastTouch() {
    let first = this.list.length - 1;
    for (; first > 0; first--) {
      const [a, b] = [this.list[first - 1], this.list[first]];
      const isAlike = a.photo === b.photo && a.class === b.class && a.radius_px === b.radius_px;
      if (!(isAlike && Math.hypot(a.x_px - b.x_px, a.y_px - b.y_px) <= 2 * a.radius_px)) break;
    }
    return this.list.slice(first);
  }

  #apply({ add, remove }) {
    const replaced = new Set([...add, ...remove].map(key));
    this.list = [...this.list.filter((tap) => !replaced.has(key(tap))), ...add];
  }

  #queue(change) {
    this.#apply(change);
    this.#waiting.push(change);
    this.#store();
    this.onChange();
    this.#send();
  }

  #store() {
    this.#changes++;
    if (this.#waiting.length) localStorage[this.#storageKey] = JSON.stringify(this.#waiting);
    else localStorage.removeItem(this.#storageKey);
  }

  // In order, and again until there is an answer. The server takes a change that comes twice as one.
  async #send() {
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#waiting.length) {
      let wasRefused = false;
      try {
        await post(this.#waiting[0]);
      } catch (error) {
        if (error.status) say(`Not saved: ${error.message}`);
        wasRefused = [400, 413].includes(error.status);
        if (!wasRefused) {
          await sleep(RETRY_MS);
          continue;
        }
      }
      this.#waiting.shift();
      this.#store();
      if (wasRefused) await this.load().catch(() => {});
      if (!this.#waiting.length) this.onSaved();
    }
    this.#isSending = false;
  }
}

const post = (change) => api("taps", { method: "POST", body: JSON.stringify(change), waitMs: 10000 });

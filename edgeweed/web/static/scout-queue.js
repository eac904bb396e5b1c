// The photos that are still to be sent, and those that failed. They outlive a reload, and all tabs share them.
//
// An entry is in localStorage, which is written at once. Its file is in IndexedDB, which takes time and may be full.
// So a photo that the browser could not keep is still named.

const PREFIX = "upload:";
const inMemory = new Map();

const result = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});
const opening = indexedDB.open("edgeweed-uploads", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("files");
const database = result(opening);

// Gives undefined if the browser's storage fails.
function withFiles(use) {
  return database.then((opened) => result(use(opened.transaction("files", "readwrite").objectStore("files")))).catch(() => {});
}

// Each has a `key`, its photo's `name` and, if it failed, a `failure`. The oldest is first.
export function entries() {
  const items = Object.keys(localStorage).filter((item) => item.startsWith(PREFIX));
  return items.sort().map((item) => JSON.parse(localStorage.getItem(item))).filter(Boolean);
}

export const isWaiting = ({ key }) => JSON.parse(localStorage.getItem(PREFIX + key))?.failure === null;
export const fileOf = async ({ key }) => inMemory.get(key) ?? withFiles((files) => files.get(key));

export function add(chosen) {
  const batch = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
  chosen.forEach((file, index) => {
    const key = `${batch}-${String(index).padStart(6, "0")}`;
    localStorage.setItem(PREFIX + key, JSON.stringify({ key, name: file.name, failure: null }));
    inMemory.set(key, file);
    withFiles((files) => files.put(file, key));
  });
}

// A null failure puts it back in line. An entry that another tab has finished meanwhile stays finished.
export function mark(entry, failure) {
  if (localStorage.getItem(PREFIX + entry.key)) localStorage.setItem(PREFIX + entry.key, JSON.stringify({ ...entry, failure }));
}

export function remove({ key }) {
  localStorage.removeItem(PREFIX + key);
  inMemory.delete(key);
  withFiles((files) => files.delete(key));
}

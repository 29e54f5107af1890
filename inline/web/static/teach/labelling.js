// Edits of the labels. They go to the server one by one, in order, and it stores each before it answers.
import { get, post } from "../api.js";
import { $, fill, toast } from "../dom.js";
import { load, state, update } from "./state.js";

let queue = Promise.resolve();
let waiting = 0;
let outOfStep = false;

export const fetchLabels = async (place) => ({ sheet: await get("teach/labels", place), labels: await get("teach/label_picture", place) });
export const whenSaved = () => queue;

export function edit(name, fields = {}) {
  const { place } = state;
  waiting++;
  fill($("#saved"), "Saving…");
  const done = queue.then(async () => {
    let failed = true;
    try {
      const sheet = await post("teach/edit", { ...place, edit: name, ...fields });
      outOfStep ||= name !== "paint" || sheet.before !== state.sheet.revision;
      failed = false;
      if (state.place === place) update({ sheet });
    } finally {
      outOfStep ||= failed;
      if (--waiting === 0) await settle(failed);
    }
  });
  queue = done.catch(() => {});
  return done;
}

async function settle(failed) {
  if (outOfStep) await load(fetchLabels).then(() => (outOfStep = waiting > 0), () => {});
  fill($("#saved"), failed ? "The last edit was not saved" : `Saved in ${state.facts?.labels}`);
}

/** Gives the pixels of a mask a class, or none for 0. */
export function paint(mask, number) {
  const [first, last] = [mask.indexOf(1), mask.lastIndexOf(1)];
  if (first < 0) return;
  const bytes = new Uint8Array(((last - first) >> 3) + 1);
  for (let pixel = first; pixel <= last; pixel++) {
    if (!mask[pixel]) continue;
    bytes[(pixel - first) >> 3] |= 128 >> ((pixel - first) & 7);
    state.labels[pixel] = number;
  }
  update({ labels: state.labels });
  const bits = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  edit("paint", { number, first, bits }).catch((error) => toast(`That was not saved: ${error.message}`, true));
}

addEventListener("beforeunload", (event) => waiting && event.preventDefault());

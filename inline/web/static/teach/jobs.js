// Long work on the server: its progress, which a reloaded page picks up again, and its end.
import { get, post } from "../api.js";
import { $, action, fill, sentence, toast } from "../dom.js";
import { whenSaved } from "./labelling.js";

const ASK_EVERY_MS = 250;

/** What to do when each kind of work is done. */
export const whenDone = {};

export async function follow(job) {
  if (job?.state !== "running") return;
  const bar = $("#job progress");
  try {
    for (; job?.state === "running"; job = await get("teach/job")) {
      $("#job").hidden = false;
      fill($("#job span"), `${sentence(job.doing)}…`);
      job.share == null ? bar.removeAttribute("value") : (bar.value = job.share);
      await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    }
    if (job?.state === "done") await whenDone[job.order.type]();
    else toast(job?.state === "failed" ? job.error : "The work was stopped.", job?.state === "failed");
  } finally {
    $("#job").hidden = true;
  }
}

export async function start(kind, order) {
  await whenSaved();
  follow(await post(`teach/${kind}`, order)).catch((error) => toast(error.message, true));
}

$("#job button").onclick = action(() => post("teach/stop"));

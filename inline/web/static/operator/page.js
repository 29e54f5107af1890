// The operator's page: state, faults and readings, and the wiring of its other parts.
import { every, get, showSession } from "../api.js";
import { $, action, button, count, fill, h, percent, refill, toast } from "../dom.js";
import { STATES, stateOf } from "../states.js";
import { showBelt } from "./belt.js";
import { noteTolerances, showCharts } from "./charts.js";
import { showGallery } from "./gallery.js";
import { followRecipe, layout } from "./legend.js";
import { limitsDialog } from "./limits.js";
import { command, lotDialog, recipeDialog, referencesDialog, valvesDialog } from "./setup.js";

const SILENT_MS = 4000;
const DIALOGS = { lot: lotDialog, recipe: recipeDialog, limits: limitsDialog, references: referencesDialog, test: valvesDialog };
let status = null;

function notice({ code, consequence, text, advice, detail }) {
  const kind = consequence === "alarm" ? "Alarm" : "Fault";
  const words = h("div.grow", h("strong", text), h("p", advice), h("p.quiet.small", `${kind} ${code}${detail ? `: ${detail}` : ""}`));
  return h(`li.${consequence}`, words, /acknowledge/.test(advice) || consequence === "latch" ? button("", "Acknowledge", () => command("ack")) : null);
}

function readings(now) {
  const speed = status?.gauges.reject?.speed_m_per_s;
  const reading = (title, value, note) => h("div.card", h("span.quiet.small", title), h("b.big", value), h("span.quiet.small.cut", note ?? "\u00a0"));
  return [
    reading("Pieces a minute", count(now.pieces_per_minute), speed == null ? null : `belt at ${speed.toFixed(2)} m/s`),
    reading("Ejected", percent(now.ejected_share), status && "of the last 10 seconds"),
    reading("Time left to fire", now.spare_ms == null ? "–" : `${count(now.spare_ms)} ms`, status && `${count(status.late)} shots too late`),
    reading("Lines lost", count(status?.lines_lost), status && `of ${count(status.lines)}`),
  ];
}

function show(now) {
  const state = stateOf(now);
  const [title, meaning] = STATES[state] ?? [state, ""];
  status = now.status;
  document.title = `${title} · ${now.line ?? "inline"}`;
  if (now.line) fill($("#line"), now.line);
  $("#banner").className = state;
  $("main").classList.toggle("stale", !status);
  refill($("#state"), title, () => title);
  fill($("#meaning"), meaning);
  refill($("#notices"), status ? [...status.faults, ...status.alarms] : [], (all) => all.map(notice));
  fill($("#readings"), readings(now));
  refill($("#lot b"), status ? (status.lot?.name ?? "None open") : "–", (text) => text);
  refill($("#recipe b"), status ? (status.recipe.name ?? "None") : "–", (text) => text);
  for (const id of ["stop", "lot", "recipe", "references", "test"]) $(`#${id}`).disabled = !status;
  $("#start").disabled = !status || state === "sorting";
  $("#clean").disabled = !status || state === "cleaning";
  $("#stop").disabled ||= state === "standby";
  noteTolerances(status && (status.gauges.grade?.tolerances ?? {}));
}

async function followLayout() {
  await followRecipe(status?.recipe);
  $("#simulated").hidden = !layout.simulated;
}

for (const name of ["start", "stop", "clean"]) {
  $(`#${name}`).onclick = action(async () => {
    const { state } = await command(name);
    if (name === "start" && state === "fault") toast("The line cannot sort until its fault has cleared.", true);
  });
}
for (const [id, open] of Object.entries(DIALOGS)) $(`#${id}`).onclick = action(() => open(status, () => status));

showSession();
// The state waits for nothing else, so that it is never left standing.
every(400, async () => show(await get("now", {}, SILENT_MS)), () => show({ state: "lost", status: null }));
every(200, followLayout);
showBelt();
showCharts();
showGallery();

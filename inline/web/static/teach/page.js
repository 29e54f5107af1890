// The teaching page: opens a recording, which the address then names, so that a reload comes back to it.
import { every, get, post, showSession } from "../api.js";
import { $, action, button, count, dialog, field, fill, h, option, sentence, toast } from "../dom.js";
import { STATES, stateOf } from "../states.js";
import { follow } from "./jobs.js";
import { fetchLabels } from "./labelling.js";
import { fetchModel, showRecipe } from "./model.js";
import { showOverlay } from "./picture.js";
import { fetchScores } from "./plot.js";
import { load, state, update } from "./state.js";

const BLANK = { facts: null, colour: null, band: null, scores: null, labels: null, selection: null, result: null, chosen: 0, sheet: { classes: [] } };

function note(text) {
  fill($("#note"), text).hidden = !text;
}

async function open(capture, page = 0) {
  const place = { capture, page, belt: !$("#beltless").checked };
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  update({ ...BLANK, place });
  for (const id of ["#facts", "#saved"]) fill($(id));
  note("Opening…");
  try {
    await load(async () => {
      const [facts, colour, labelled] = await Promise.all([get("teach/capture", place), get("teach/colour", place), fetchLabels(place)]);
      return { facts, colour, ...labelled };
    });
    if (state.place !== place) return;
    const { samples, all_lines: lines, bands, pages, calibration } = state.facts;
    note("");
    fill($("#facts"), `${count(lines)} lines × ${count(samples)} samples × ${bands} bands, ${calibration}.`);
    fill($("#part"), Array.from({ length: pages }, (_, index) => option(index, `Part ${index + 1} of ${pages}`))).value = page;
    $("#part").hidden = pages < 2;
    await load(fetchScores);
  } catch (error) {
    if (state.place === place) state.colour ? toast(error.message, true) : note(sentence(error.message));
  }
}

async function list(wanted, page) {
  const { captures } = await get("teach/captures");
  const chosen = captures.find((one) => one.path === wanted);
  fill($("#capture"), captures.map(({ path }) => option(path, path.replace(/^teaching\//, ""))));
  if (!captures.length) return note("There is no recording in the line’s folder yet. Press “Record the belt” while the line runs, or copy a capture there.");
  await open(($("#capture").value = (chosen ?? captures[0]).path), chosen && page);
}

function recordDialog() {
  const seconds = h("input", { type: "number", min: 0.1, max: 60, step: "any", value: 2 });
  const record = button(".primary", "Record", async () => {
    if (!seconds.value || !seconds.checkValidity()) throw new Error("record from 0.1 to 60 seconds");
    const [capture] = await post("teach/record", { seconds: seconds.valueAsNumber });
    box.close();
    await list(capture);
  });
  const box = dialog("Record the belt", [h("p", "Feed good product and every kind of defect. The line goes on as it is meanwhile."), field("Seconds", seconds)], [record]);
}

async function showLine() {
  const now = await get("now");
  fill($("#line"), now.line);
  fill($("#state"), STATES[stateOf(now)]?.[0] ?? now.state).className = `tag ${stateOf(now)}`;
  $("#record").disabled = !now.status;
}

const asked = new URLSearchParams(location.hash.slice(1));
$("#beltless").checked = asked.get("belt") === "false";
$("#capture").onchange = $("#beltless").onchange = () => open($("#capture").value);
$("#part").onchange = () => open($("#capture").value, Number($("#part").value));
$("#record").onclick = action(recordDialog);
update({ ...BLANK, place: null, model: null });
showOverlay("labels");
showSession();
every(2000, showLine, () => (fill($("#state"), STATES.lost[0]).className = "tag"));
list(asked.get("capture"), Number(asked.get("page"))).catch((error) => note(sentence(error.message)));
for (const work of [fetchModel, showRecipe, async () => follow(await get("teach/job"))]) action(work)();

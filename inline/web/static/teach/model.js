// Training a model, reading its scores, and sending it to the line.
import { get, post } from "../api.js";
import { $, action, button, count, dialog, field, fill, h, option, percent, swatch, table, toast } from "../dom.js";
import { inForce, wayBack } from "../revisions.js";
import { suggest } from "./classes.js";
import { start, whenDone } from "./jobs.js";
import { showOverlay } from "./picture.js";
import { load, on, state, update } from "./state.js";

const CLASSIFIERS = { lda: "Linear discriminant: quick, and a good start", svc: "Support vectors: slower to train, often better", mlp: "Neural network", knn: "Nearest neighbours", qda: "Quadratic discriminant" };
const PREPROCESSING = { "": "The usual for this camera", none: "None", snv: "SNV", "snv-mod": "Modified SNV", d1: "First derivative", d2: "Second derivative" };
const FEATURES = { "": "Its own spectrum", fruit: "Its neighbours and the whole fruit too", texture: "The whole fruit’s colour and texture too" };
const MUCH_MISSED = 0.1;

const tick = (value, checked, ...label) => h("label.choice", h("input", { type: "checkbox", value, checked }), label);
const ticked = (element) => [...element.querySelectorAll("input:checked")].map((input) => input.value);

async function trainDialog() {
  const { captures, classifiers, whole_fruit: wholeFruit } = await get("teach/captures");
  const usual = [state.place.capture, ...(state.model?.captures.includes(state.place.capture) ? state.model.captures : [])];
  const sources = h("div.stack", captures.filter((one) => one.labelled).map(({ path }) => tick(path, usual.includes(path), path)));
  const classifier = h("select", classifiers.map((name) => option(name, CLASSIFIERS[name] ?? name)));
  const preprocess = h("select", Object.entries(PREPROCESSING).map(([name, text]) => option(name, text)));
  const features = h("select", Object.entries(FEATURES).map(([name, text]) => option(name, text)));
  if (wholeFruit) [features.value, classifier.value] = ["texture", "mlp"];
  const train = button(".primary", "Train", async () => {
    if (!ticked(sources).length) throw new Error("choose at least one labelled recording");
    const how = { classifier: classifier.value, preprocess: preprocess.value || null, features: features.value || null };
    await start("train", { captures: ticked(sources), belt: state.place.belt, ...how });
    box.close();
  });
  const box = dialog("Train a model", [
    h("p.quiet", "Learn from these labelled recordings. With two or more, each is tested on a model that has not seen it."),
    sources,
    field("Classifier", classifier),
    field("Preprocessing", preprocess),
    field("Judge a pixel by", features),
  ], [train]);
}

function scoresDialog() {
  const { scores: { validation, remarks }, classes, sections, command, captures, camera, cameras, lines_per_s: rate } = state.model;
  const share = (value, digits) => h(value > MUCH_MISSED ? "span.warning" : "span", percent(value, digits));
  const rows = validation?.classes.map((one, index) => [[swatch(classes[index].colour), one.name], count(one.pixels), share(one.alpha), share(one.beta, 2)]);
  const section = ({ title, sentences, table: cells }) => [h("h3", title), sentences.map((text) => h("p", text)), cells && table(cells[0], cells.slice(1))];
  const box = dialog("The new model", [
    validation && h("p", h("span.big", percent(validation.accuracy)), " of held-out pixels get their own label back"),
    h("p.quiet", `Learnt from ${captures.join(", ")}. `, validation && `Held out by ${validation.held_out_by}. `, "The scores say how well it follows your labels, and not whether those are right."),
    rows && table(["Class", "Pixels", "Missed (α)", "Others taken for it (β)"], rows),
    remarks.map((text) => h("p.warning", text)),
    rate && h(rate < cameras[camera] ? "p.warning" : "p", `It labels ${count(rate)} lines a second on one core`, camera ? `, and the camera gives ${count(cameras[camera])}.` : "."),
    h("details", h("summary", "Details"), h("div.stack", sections.map(section), h("h3", "From the command line, in the line’s folder"), h("code", command))),
  ], [button(".primary", "See it on the picture", () => (showOverlay("model"), box.close()))], true);
  fill(box.querySelector("footer button"), "Close");
}

async function sendDialog() {
  const [recipe, layout, { model }] = [await get("recipe"), await get("layout"), state];
  const camera = h("select", { onchange: () => summarise() }, Object.keys(model.cameras).map((name) => option(name)));
  camera.value = model.camera ?? camera.value;
  const choices = (chosen) => h("div.row", { onchange: () => summarise() }, model.classes.map(({ name, colour }) => tick(name, chosen.includes(name), swatch(colour), name)));
  const groups = recipe.defects.map((limit) => choices(limit.classes));
  const [added, spot] = [choices([]), h("input", { type: "number", min: 0, step: "any", value: 4, ariaLabel: "Largest spot" })];
  const summary = h("div.stack", { role: "status" });

  /** A limit keeps the classes that the line's other cameras give. */
  function classesOf(index) {
    const others = Object.entries(layout.cameras).filter(([name]) => name !== camera.value).flatMap(([, one]) => one.classes.map(({ name }) => name));
    const [before, now] = [recipe.defects[index].classes, ticked(groups[index])];
    return [...new Set([...before.filter((name) => now.includes(name) || others.includes(name)), ...now])];
  }

  function summarise() {
    const limited = [...groups, added].flatMap(ticked);
    const passing = model.classes.map(({ name }) => name).filter((name) => !limited.includes(name));
    const dropped = recipe.defects.filter((_, index) => !classesOf(index).length).map((limit) => limit.title);
    fill(
      summary,
      h("p", h("b", "Counts as good product: "), passing.join(", ") || "nothing"),
      dropped.length > 0 && h("p.warning", `With no class ticked, these limits are taken out of the recipe: ${dropped.join(", ")}.`),
      !limited.length && h("p.warning", "Tick at least one defect, or the model would eject none."),
      !passing.length && h("p.warning", "Leave the good classes unticked, or everything would be ejected."),
    );
    send.disabled = !limited.length || !passing.length;
  }

  const send = button(".primary", "Send to the line", async () => {
    if (!(spot.valueAsNumber >= 0)) throw new Error("the new limit must be a number, and not below 0");
    const limits = { classes: groups.map((_, index) => classesOf(index)), new_classes: ticked(added), new_spot_mm2: spot.valueAsNumber };
    const done = await post("teach/send", { model: model.digest, recipe: recipe.digest, camera: camera.value, ...limits });
    box.close();
    toast(`The model is in the recipe. ${inForce(done)}`);
    await showRecipe();
  });
  summarise();
  const box = dialog("Send the model to the line", [
    h("p.quiet", `It replaces the model of the recipe ${recipe.name}, and “Go back” restores the old one. Tick the classes that each limit counts as defects.`),
    Object.keys(model.cameras).length > 1 && field("Camera", camera),
    recipe.defects.map((limit, index) => [h("h3", `${limit.title} (${limit.group})`), groups[index]]),
    h("details", { open: !groups.length }, h("summary", "A new limit, for a defect that fits none of those"), h("div.stack", h("label", "Eject for a spot over", spot, "mm² of:"), added)),
    summary,
  ], [send], true);
}

export async function showRecipe() {
  const recipe = await get("recipe");
  suggest(recipe.defects.flatMap((limit) => limit.classes));
  fill($("#way-back"), wayBack(recipe.last_change, showRecipe));
}

export const fetchModel = async () => update({ model: await get("teach/model"), result: null });

on(["model", "sheet"], () => {
  $("#scores").disabled = $("#send").disabled = !state.model;
  $("#train").disabled = state.sheet.classes.filter((one) => one.pixels).length < 2;
  $("#train").classList.toggle("primary", !$("#train").disabled);
});
on(["overlay", "model", "colour"], action(async () => {
  if (state.overlay === "model" && state.colour && !state.result) await load(async (place) => ({ result: await get("teach/model_picture", place) }));
}));
$("#train").onclick = action(trainDialog);
$("#scores").onclick = action(scoresDialog);
$("#send").onclick = action(sendDialog);
whenDone.train = async () => {
  await fetchModel();
  scoresDialog();
};

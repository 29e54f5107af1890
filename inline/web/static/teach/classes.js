// The list of classes: choosing, naming, merging, splitting and removing them.
import { $, action, button, count, dialog, field, fill, h, option, swatch, toast } from "../dom.js";
import { start, whenDone } from "./jobs.js";
import { edit, fetchLabels } from "./labelling.js";
import { scrollToSelection, showOverlay } from "./picture.js";
import { select } from "./plot.js";
import { classNumbered, load, on, state, update } from "./state.js";

const list = $("#classes");
const rows = new Map(); // by class number; a row lives as long as its class, so that typing in it is not disturbed
let recipeNames = [];
let lit; // the selection that shows a class, which ends when the labels change

export function suggest(names) {
  recipeNames = names;
  show();
}

function nameInput(properties) {
  const input = h("input.grow", { type: "text", maxLength: 60, autocapitalize: "none", ...properties });
  input.setAttribute("list", "names");
  return input;
}

function lightUp(number) {
  select((pixel) => state.labels[pixel] === number);
  lit = state.selection;
  scrollToSelection();
}

const isUnnamed = (name) => /^class \d+$/.test(name);
const tidy = (name) => name.trim().split(/\s+/).join(" ");
const choose = (name) => update({ chosen: state.sheet.classes.find((one) => one.name === tidy(name))?.number ?? 0 });

async function rename(number, name) {
  const merging = state.sheet.classes.some((one) => one.number !== number && one.name === tidy(name));
  await edit("rename", { number, name });
  if (state.chosen === number || !state.chosen) choose(name);
  if (merging) toast(`Merged into ${name}.`);
}

function rowOf({ number, colour }) {
  const pick = () => update({ chosen: number });
  const name = nameInput({ ariaLabel: `Name of class ${number}` });
  name.onfocus = () => {
    pick();
    name.select();
    if (isUnnamed(name.value)) lightUp(number);
  };
  name.onchange = action(() => rename(number, name.value).finally(() => (name.value = classNumbered(number)?.name ?? "")));
  const merge = h("select.slim.grow", { ariaLabel: "Merge into", onchange: action(() => rename(number, merge.value)) });
  const tools = h(
    "div.row",
    button(".slim", "Show", () => lightUp(number)),
    button(".slim", "Split", () => start("propose", { ...state.place, within: number })),
    merge,
    button(".slim", "Remove", () => edit("remove", { number })),
  );
  const size = h("span.quiet.small", { title: "Pixels" });
  const element = h("div.class", h("button", { ariaLabel: `Choose class ${number}`, onclick: pick }, swatch(colour)), name, size, tools);
  return { element, name, size, merge, tools };
}

const advice = h("p.empty", "No classes yet. Let them be proposed, then name each one; or add your own and paint them.");
const ending = h("div.stack", h("p.quiet.small", "Type each class’s name. Classes given the same name are merged."), button(".slim", "Remove all classes", () => edit("remove", { number: null })));
list.append(advice, ending);

function show() {
  const { classes } = state.sheet;
  if (state.chosen && !classNumbered(state.chosen)) return update({ chosen: 0 });
  for (const [number, { element }] of rows) if (!classNumbered(number) && rows.delete(number)) element.remove();
  for (const one of classes) {
    if (!rows.has(one.number)) {
      const next = classes.find((other) => other.number > one.number && rows.has(other.number));
      rows.set(one.number, rowOf(one));
      list.insertBefore(rows.get(one.number).element, next ? rows.get(next.number).element : advice);
    }
    const { element, name, size, merge, tools } = rows.get(one.number);
    if (name.defaultValue !== one.name) name.value = name.defaultValue = one.name;
    fill(size, count(one.pixels));
    tools.hidden = !element.classList.toggle("chosen", one.number === state.chosen);
    if (!tools.hidden) fill(merge, option("", "Merge"), classes.filter((other) => other !== one).map((other) => option(other.name, `into ${other.name}`)));
  }
  [advice.hidden, ending.hidden] = [classes.length > 0, !classes.length];
  $("#propose").classList.toggle("primary", !classes.length);
  const names = [...classes.map((one) => one.name).filter((name) => !isUnnamed(name)), ...recipeNames];
  fill($("#names"), [...new Set(names)].map((name) => option(name)));
}

function addDialog() {
  const name = nameInput({ autofocus: true });
  const add = button(".primary", "Add", async () => {
    await edit("add", { name: name.value });
    choose(name.value);
    box.close();
  });
  const box = dialog("Add a class", [field("Name", name), h("p.quiet", "Then paint it with the brush, or select its pixels and label them.")], [add]);
}

on(["sheet", "chosen"], show);
on(["sheet"], () => lit && state.selection === lit && update({ selection: null }));
on(["chosen"], () => rows.get(state.chosen)?.element.scrollIntoView({ block: "nearest" }));
on(["labels"], () => ($("#propose").disabled = $("#add").disabled = !state.labels));
$("#propose").onclick = action(() => start("propose", state.place));
$("#add").onclick = action(addDialog);
whenDone.propose = async () => {
  const before = state.sheet.classes.length;
  await load(fetchLabels);
  showOverlay("labels");
  const found = state.sheet.classes.length - before;
  toast(found > 0 ? `${found} new ${found > 1 ? "classes" : "class"}. Touch a name to see its class, and type what it is. Classes of one name are merged.` : "No new class was found.");
};

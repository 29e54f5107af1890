// The dialogs that set a line up: its lot, recipe, references and valves.
import { get, post } from "../api.js";
import { button, dialog, field, fill, h, option, toast, when } from "../dom.js";
import { layout } from "./legend.js";

export const command = (action, fields = {}) => post("command", { action, ...fields });

export function lotDialog(status) {
  const name = h("input", { type: "text", maxLength: 200, autofocus: true });
  const product = h("input", { type: "text", maxLength: 200 });
  const change = (fields, done) => async () => {
    await command("lot", fields());
    box.close();
    toast(done);
  };
  const named = () => {
    if (!name.value.trim()) throw new Error("give the lot a name or a number");
    return { name: name.value.trim(), product: product.value.trim() || null };
  };
  const box = dialog("Open a lot", [
    h("p", status.lot ? `This closes the lot ${status.lot.name}. ` : "", "From then on, pieces, faults and pictures are recorded under the new lot."),
    field("Lot name or number", name),
    field("Product, if the recipe’s name does not say it", product),
  ], [
    status.lot && button("", "Only close the lot", change(() => ({}), "The lot is closed.")),
    button(".primary", "Open the lot", change(named, "The lot is open.")),
  ]);
}

export async function recipeDialog(status) {
  const choices = (await get("recipes")).map(({ path, name, error }) => {
    const inUse = path === status.recipe.path;
    const radio = h("input", { type: "radio", name: "recipe", value: path, checked: inUse, disabled: Boolean(error) });
    const about = h("span.grow", h("b", name), h("p.quiet.small", path), h("p.problem.small", error));
    return h("label.choice", radio, about, inUse && h("span.tag", "In use"));
  });
  const use = button(".primary", "Use this recipe", async () => {
    const path = box.querySelector(":checked")?.value;
    if (!path) throw new Error("choose a recipe first");
    const { recipe } = await command("recipe", { path });
    box.close();
    toast(`The line now uses ${recipe.name}.`);
  });
  const box = dialog("Choose a recipe", [h("p.quiet", "These are the recipes in the line’s folder. The line changes over without stopping."), choices], [use]);
}

const REFERENCES = {
  dark: ["1. Dark", "Cap the lens, unless the camera has a shutter."],
  white: ["2. White", "Lay the clean white tile under the camera, with the lamp warm."],
  belt: ["3. Belt", "Take the tile away, and run the belt clean and empty."],
};

export function referencesDialog(status) {
  const cameras = Object.keys(status.references);
  const camera = h("select", { onchange: () => show() }, cameras.map((name) => option(name)));
  const [steps, news] = [h("div"), new Map()];
  const step = ([kind, [title, advice]]) => {
    const taken = status.references[camera.value].taken[kind];
    const key = `${camera.value}/${kind}`;
    const take = button("", `Take ${kind}`, async () => {
      const [result] = Object.values(await command("reference", { kind, camera: camera.value }));
      news.set(key, result.in_use ? `Taken just now, and in use. ${result.dead_cells} dead cells are masked.` : `Stored, but ${result.why_not}`);
      show();
    });
    const age = news.get(key) ?? (taken ? `Last taken ${when(Date.parse(taken) / 1000)}.` : "Not taken yet.");
    return h("div.step", h("div.grow", h("b", title), h("p", advice), h("p.quiet.small", age)), take);
  };
  const show = () => fill(steps, Object.entries(REFERENCES).map(step));
  show();
  dialog("Take references", [
    status.state === "sorting" && h("p.warning", "The line stands by while a reference is taken. Stop the infeed first."),
    cameras.length > 1 && field("Camera", camera),
    steps,
  ]);
}

export function valvesDialog(_, latestStatus) {
  const advice = h("p.warning");
  const advise = () => {
    const lacking = [
      latestStatus()?.state !== "standby" && "close this and press Stop, to put the line in standby",
      !latestStatus()?.gauges.reject?.maintenance && "turn on the maintenance switch at the machine",
    ].filter(Boolean);
    fill(advice, lacking.length ? `First ${lacking.join(", and ")}.` : "Keep hands and eyes clear of the nozzles.");
    setTimeout(() => advice.isConnected && advise(), 400);
  };
  const told = h("p", { role: "status" }, "Touch a valve to fire it once.");
  const fire = (outlet, valve) => async () => {
    fill(told, "Firing…");
    try {
      const { valves, on_ms: ms } = await command("fire", { outlet, valve });
      fill(told, valves.length > 1 ? `Fired ${valves.length} valves in turn, for ${ms} ms each.` : `Fired valve ${valves[0]} for ${ms} ms.`);
    } catch (error) {
      fill(told, "Not fired.");
      throw error;
    }
  };
  const outlets = Object.entries(layout.outlets).map(([name, { first_valve: first, valves }]) => [
    h("div.row", h("h3.grow", `Outlet ${name}`), button("", "Fire each in turn", fire(name))),
    h("div.keys", Array.from({ length: valves }, (_, index) => button("", `${first + index}`, fire(name, first + index)))),
  ]);
  dialog("Test valves", [advice, told, outlets], [], true);
  advise();
}

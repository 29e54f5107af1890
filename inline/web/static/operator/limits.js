// Changing the recipe's limits, with what the change would have done shown before it is applied.
import { get, post } from "../api.js";
import { button, count, dialog, fill, h, percent, sentence, table, toast } from "../dom.js";
import { inForce, wayBack } from "../revisions.js";

const TYPING_MS = 200;

function outcome({ pieces, ejected: [before, after], newly_ejected: more, newly_passed: fewer, grades, limits }, changed) {
  if (!pieces) return h("p.quiet", "No piece has been sorted with this recipe’s model yet, so there is nothing to try a change on.");
  const rows = ([old, now]) => Object.keys({ ...old, ...now }).map((name) => [name, count(old[name] ?? 0), changed ? count(now[name] ?? 0) : ""]);
  const headings = ["Now", changed ? "Changed" : ""];
  return [
    h("h3", `Of the last ${count(pieces)} pieces, the recipe ejects`),
    h("p.big", percent(before / pieces), changed && h("span.warning", ` → ${percent(after / pieces)}`)),
    h("p", changed ? `${count(more)} more would have been ejected, and ${count(fewer)} more would have passed.` : "Change a limit to see what it would have done. Nothing is applied until you say so."),
    table(["Grade", ...headings], rows(grades)),
    table(["Decided by", ...headings], rows(limits)),
  ];
}

export async function limitsDialog(status) {
  const recipe = await get("recipe");
  const result = h("div.outcome.stack", { role: "status" });
  const changes = {};
  let timer, asked = 0;

  async function preview() {
    const [ticket, changed] = [++asked, Object.keys(changes).length > 0];
    try {
      if (box.querySelector("input:invalid")) throw new Error("each limit must be a number, and not below 0");
      const found = await get("preview", { digest: recipe.digest, changes: JSON.stringify(changes) });
      if (ticket !== asked) return;
      fill(result, outcome(found, changed));
      apply.disabled = !changed;
    } catch (error) {
      if (ticket === asked) fill(result, h("p.problem", sentence(error.message)));
    }
  }

  function row({ key, title, unit, value, optional }) {
    const factor = unit === "%" ? 100 : 1;
    const shown = value == null ? "" : String(+(value * factor).toPrecision(10));
    const input = h("input", { type: "number", min: 0, step: "any", value: shown, placeholder: "none", required: !optional });
    const label = h("label.limit", h("span.grow", sentence(title)), input, h("span.quiet", unit));
    input.oninput = () => {
      changes[key] = input.value === "" ? null : +(input.valueAsNumber / factor).toPrecision(10);
      if (!label.classList.toggle("changed", changes[key] !== value)) delete changes[key];
      apply.disabled = true;
      asked++;
      clearTimeout(timer);
      timer = setTimeout(preview, TYPING_MS);
    };
    return label;
  }

  const apply = button(".primary", "Apply to the line", async () => {
    const done = await post("limits", { digest: recipe.digest, changes });
    box.close();
    toast(`The recipe is changed. ${inForce(done)}`);
  });
  apply.disabled = true;
  const groups = [...new Set(recipe.limits.map((limit) => limit.group))];
  const form = groups.map((group) => [h("h3", group), recipe.limits.filter((limit) => limit.group === group).map(row)]);
  const edited = status?.recipe.digest && status.recipe.digest !== recipe.digest;
  const box = dialog(`Limits of ${recipe.name}`, [
    edited && h("p.warning", `${recipe.path} has been edited since the line read it. These are the file’s limits, and applying sends the whole file.`),
    h("div.halves", h("div.stack", form), result),
    wayBack(recipe.last_change, () => box.close()),
  ], [apply], true);
  await preview();
}

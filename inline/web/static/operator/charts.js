// The figures of the last minutes, the shift or the lot.
import { every, get } from "../api.js";
import { $, action, count, dialog, fill, h, percent, refill, swatch, switcher, table, when } from "../dom.js";
import { colourOf } from "./legend.js";

const [PASSED, EJECTED, PLAIN] = ["var(--good)", "var(--bad)", "var(--accent)"];
const PERIODS = { now: "last 10 minutes", shift: "last 8 hours", lot: "this lot" };
let period, breakdown, figures, tolerances = {};

const sum = (values) => values.reduce((total, value) => total + value, 0);
const range = (first, last, step) => Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
const axis = (...marks) => h("div.axis", marks.map((mark) => h("span", mark)));
const nothing = () => h("p.empty", period === "lot" && !figures.lot ? "No lot is open." : "Nothing in this period yet.");

/** Each column is {title, parts: [[value, colour], …], flagged}. */
function columns(each) {
  const highest = Math.max(...each.map(({ parts }) => sum(parts.map(([value]) => value)))) || 1;
  const part = ([value, background]) => h("i", { style: { height: percent(value / highest), background } });
  return h("div.columns", each.map(({ title, parts, flagged }) => h(flagged ? "div.flagged" : "div", { title }, parts.map(part))));
}

function trend({ since, until, every_s: step, over_time: known, pieces, ejected }) {
  if (!pieces) return nothing();
  const counts = new Map(known.map(([start, ...values]) => [start, values]));
  const points = range(Math.floor(since / step) * step, until, step).map((start) => {
    const [all, out] = counts.get(start) ?? [0, 0];
    const minutes = Math.max(Math.min(start + step, until) - Math.max(start, since), 5) / 60;
    return { rate: all / minutes, share: all ? out / all : 0, title: `${when(start)}: ${count(all)} pieces, ${count(out)} ejected` };
  });
  const top = (key) => Math.max(...points.map((point) => point[key]));
  return [
    axis(`${count(pieces)} pieces`, `peak ${count(top("rate"))}/min`),
    columns(points.map(({ rate, title }) => ({ title, parts: [[rate, PLAIN]] }))),
    axis(`${percent(ejected / pieces)} ejected`, `peak ${percent(top("share"))}`),
    columns(points.map(({ share, title }) => ({ title, parts: [[share, EJECTED]] }))),
    axis(when(since), when(until)),
  ];
}

function causes(counts) {
  const rows = Object.entries(counts).sort((one, other) => other[1] - one[1]);
  if (!rows.length) return nothing();
  const bar = (name, pieces) =>
    h("div.bar", { style: { width: percent(pieces / rows[0][1]), background: (breakdown === "classes" && colourOf(name)) || PLAIN } });
  return h("div.bars", rows.map(([name, pieces]) => [
    h("span.cut", { title: name }, name),
    bar(name, pieces),
    h("span", { title: `${count(pieces)} pieces` }, percent(pieces / figures.pieces)),
  ]));
}

function lengths({ lengths: { pass, eject }, length_bin_mm: step }) {
  const size = (mm) => (pass[mm] ?? 0) + (eject[mm] ?? 0);
  const bins = Object.keys({ ...pass, ...eject }).map(Number);
  if (!bins.length) return nothing();
  let left = 0.998 * sum(bins.map(size)); // a few clumps must not squeeze the rest
  const last = bins.find((mm) => (left -= size(mm)) <= 0);
  return [
    axis([swatch(PASSED), "passed"], [swatch(EJECTED), "ejected"]),
    columns(range(bins[0], last, step).map((mm) => ({
      title: `${mm} to ${mm + step} mm: ${count(size(mm))} pieces`,
      parts: [[pass[mm] ?? 0, PASSED], [eject[mm] ?? 0, EJECTED]],
    }))),
    axis(`${bins[0]} mm`, `${(bins[0] + last + step) / 2} mm`, `${last + step} mm`),
  ];
}

function quality({ pieces, ejected, outgoing, within }) {
  const meters = Object.entries(tolerances).map(([name, { share, most }]) => {
    const [over, overall] = [share > most, percent((within[name] ?? 0) / outgoing)];
    const width = percent(Math.min(0.7 * (share ?? 0) / (most || 1e-9), 1));
    return [
      axis(h("b.cut", name), h(over ? "span.over" : "span", `${over ? "over: " : ""}${percent(share)} now, ${overall} overall`)),
      h("div.meter", h("div.bar", { style: { width, background: over ? EJECTED : PASSED } }), h("span", `at most ${+(100 * most).toFixed(2)}%`)),
    ];
  });
  return [
    h("p", h(meters.length ? "b" : "span.big", percent(1 - ejected / pieces)), h("span.quiet", " of pieces passed")),
    meters.length ? meters : h("p.quiet.small", "The recipe sets no tolerance for the lot, so every piece over a limit is ejected."),
  ];
}

function valves(outlets) {
  return Object.entries(outlets).map(([name, row]) => {
    const warning = (how, advice) => {
      const odd = row.filter((one) => one.odd === how);
      const which = odd.length > 1 ? `Valves ${odd.map((one) => one.valve).join(", ")} fire` : `Valve ${odd[0]?.valve} fires`;
      return odd.length > 0 && h("p.warning.small", `${which} far ${how === "more" ? how : "less"} than the neighbours. ${advice} at ${count(odd[0].across_mm)} mm.`);
    };
    return [
      warning("more", "Clean the window and the belt"),
      warning("fewer", "Look for something in the way"),
      columns(row.map(({ valve, shots, odd }) => ({
        title: `Valve ${valve}: ${count(shots)} shots`,
        parts: [[shots, odd ? "var(--warn)" : PLAIN]],
        flagged: odd,
      }))),
      axis(`valve ${row[0].valve}`, `${name}: peak ${count(Math.max(...row.map((one) => one.shots)))} shots`, `${row.at(-1).valve}`),
    ];
  });
}

function draw() {
  if (!figures) return;
  fill($("#trend"), trend(figures));
  const cautions = [figures.lot?.marked && "This lot may hold unsorted product: ready was low.", figures.escaped && `${count(figures.escaped)} shots not fired.`];
  fill($("#cautions"), cautions.filter(Boolean).join(" "));
  fill($("#lengths"), lengths(figures));
  refill($("#causes"), [period, breakdown, figures.pieces], () => causes(figures[breakdown]));
  refill($("#quality"), [period, figures.pieces, figures.lot, tolerances], () => quality(figures));
  refill($("#valves"), figures.valves, valves);
}

async function update() {
  const asked = period;
  const found = await get("figures", { period });
  if (asked === period) figures = found;
  draw();
}

function showFaults() {
  const lasted = ({ time, until }) => (until == null ? "not ended" : until - time < 120 ? `${count(until - time)} s` : `${count((until - time) / 60)} min`);
  const rows = figures.faults.map((fault) => [[h("p", `${fault.code}: ${fault.text}`), h("p.quiet.small", fault.detail)], when(fault.time), lasted(fault)]);
  dialog(`Faults and alarms, ${PERIODS[period]}`, rows.length ? table(["", "Began", "Lasted"], rows) : h("p", "There were none."));
}

export function noteTolerances(latest) {
  tolerances = latest ?? tolerances;
}

export function showCharts() {
  const failed = (error) => fill($("#trend"), h("p.empty", `No figures: ${error.message}`));
  switcher($("#breakdown"), (value) => {
    breakdown = value;
    draw();
  })("classes");
  switcher($("#period"), (value) => {
    period = value;
    update().catch(failed);
  })("now");
  $("#history").onclick = action(showFaults);
  every(2000, update, failed);
}

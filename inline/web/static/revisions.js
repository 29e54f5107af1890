// The way back from the last change to the recipe, which both pages offer.
import { post } from "./api.js";
import { button, h, toast, when } from "./dom.js";

export const inForce = ({ running }) => (running ? "The line is using it now." : "The line will use it when it starts.");

export function wayBack(change, afterwards) {
  if (!change) return null;
  const back = button("", "Go back", async () => {
    toast(`The recipe is as it was before. ${inForce(await post("go_back"))}`);
    await afterwards();
  });
  return h("div.row", h("p.grow.quiet.small", { style: { overflowWrap: "anywhere" }, title: change.by }, `At ${when(change.time)}: ${change.what}.`), back);
}

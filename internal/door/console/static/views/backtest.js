// What learning from the feedback would change.
import { h } from "../lib/dom.js";
import { percent, sentence, tone } from "../lib/format.js";
import { badge, stretches, target } from "../lib/ui.js";

const verdicts = {
  better: "Routing gets better",
  same: "No measurable difference",
  worse: "Routing would get worse",
  unchecked: "There is nothing to check it against",
};

/** Rates on fewer labels than this would mislead. */
const fewestForRates = 10;

const lists = [
  ["broken", "Right today, and wrong afterwards"],
  ["broken_examples", "Cards' examples that would stop reaching their skills"],
  ["corrected", "Wrong today, and right afterwards"],
  ["fixed", "Fixed even without learning from them"],
  ["changed", "Past tasks that would go elsewhere"],
];

const choice = (c) => (c.routed ? target(c.agent, c.skill) : h("span.faint", "no agent"));
const change = (c) => h("div", h("div.said", c.label.task), h("div", choice(c.before), " → ", choice(c.after)));

export function backtest(b) {
  const figure = (name) => h("div", h("span.label", name), h("div.figure", h("span.faint", percent(b.before[name]), " → "), percent(b.after[name])));
  return [
    h("div.verdict", { class: tone(b.verdict) }, h("div.outcome", h("div.line", badge(b.verdict)), h("div.choice", verdicts[b.verdict]), h("p", `${sentence(b.reason)}.`))),
    b.labels >= fewestForRates && h("div.figures", ["accuracy", "precision", "coverage"].map(figure)),
    lists.map(([name, title]) => b[name]?.length > 0 && h("div.stack", h("h3", `${title} (${b[name].length})`), stretches("div.items", b[name], change, 10))),
  ];
}

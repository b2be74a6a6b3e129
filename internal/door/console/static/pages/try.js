// Type a task, see where it would go, and run it.
import { ask, get, parse, post, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { badge, empty, failure, field, fold, form, heading, panel, select, settled, taskLink } from "../lib/ui.js";
import { ranking, verdict } from "../views/ranking.js";
import { ruling } from "../views/ruling.js";
import { followTask } from "../views/task.js";

const about = "See where a task would go as you type. Nothing is sent or recorded until you run it.";

function dataPart(text) {
  try {
    return text.trim() ? [{ data: parse(text) }] : undefined;
  } catch (error) {
    throw new Problem(`the data is not JSON: ${error.message}`);
  }
}

const preview = (d) => [
  panel("Where it would go", verdict(d), ranking(d)),
  (d.ruling?.findings || d.ruling?.shadow) && panel(["Policy", badge(d.ruling.intervention)], ruling(d.ruling)),
];

/** @param {import("../router.js").Visit} visit */
export async function tryPage({ me, query, signal }) {
  const agents = (await get("agents", {}, signal)).agents.filter((a) => a.slug);
  if (agents.length === 0) {
    return [heading("Try", { about }), h("section.panel", empty("There are no agents to send a task to", h("a.button.primary", { href: "#/agents" }, "Add an agent")))];
  }
  const text = h("textarea.task", { name: "task", rows: 2, required: true, autofocus: true, "aria-label": "The task", placeholder: "Say what you need done, in plain words" });
  const agent = select({ name: "agent" }, [["", "Let baton choose"], ...agents.map((a) => [a.name, a.name])]);
  const labels = h("input", { name: "tags", placeholder: "billing, urgent" });
  const data = h("textarea.code", { name: "data", rows: 2, spellcheck: "false", placeholder: '{"amount": 900}' });
  const handoff = () => ({ task: text.value, agent: agent.value, tags: labels.value.split(",").map((t) => t.trim()).filter(Boolean), parts: dataPart(data.value) });
  const fields = [text, agent, labels, data];
  const decision = h("div.stack");
  const run = h("div.stack");
  let looking, running;

  const examples = agents.map((a) => a.card.skills?.find((s) => s.examples)?.examples[0]).filter(Boolean).slice(0, 6);
  const use = (example) => {
    text.value = example;
    text.focus();
    look();
  };
  const start = () => h("section.panel", empty("The ranking appears here as you type", examples.length > 0 && "Or start from one of your agents' own examples:",
    h("span.line", examples.map((example) => h("button.small", { onclick: () => use(example) }, clip(example, 60))))));

  async function look() {
    if (signal.aborted) return;
    // The draft outlasts a reload or a look elsewhere, without entering the address.
    history.replaceState({ draft: fields.map((f) => f.value) }, "");
    looking?.abort();
    const mine = AbortSignal.any([signal, (looking = new AbortController()).signal]);
    try {
      fill(decision, text.value.trim() ? preview(await ask("route", handoff(), mine)) : start());
    } catch (error) {
      if (!mine.aborted) fill(decision, failure(error));
    }
  }

  async function send() {
    const { id } = await post("tasks?detach=true", handoff());
    running?.abort();
    const mine = AbortSignal.any([signal, (running = new AbortController()).signal]);
    fill(run, await followTask({ me, id, signal: mine }, { title: "The run", aside: taskLink(id, "Open its decision") }));
  }

  const composer = form("form.stack", send, text,
    h("div.composer", fold("Agent, tags and data", h("div.fields", field("Agent", agent), field("Tags", labels)), field("Data, as JSON", data)),
      h("div.line", h("span.faint.wide", h("kbd", "Ctrl"), " ", h("kbd", "Enter")), h("button.primary", "Run"))));
  composer.addEventListener("input", settled(look));
  composer.addEventListener("keydown", (e) => e.key === "Enter" && (e.ctrlKey || e.metaKey) && composer.requestSubmit());
  text.value = query.get("task") ?? "";
  history.state?.draft?.forEach((value, i) => (fields[i].value = value));
  composer.querySelector("details").open = fields.slice(1).some((f) => f.value);
  await look();
  return [heading("Try", { about }), h("section.panel", composer), run, decision];
}

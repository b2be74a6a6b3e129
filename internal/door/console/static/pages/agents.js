// The fleet: how each agent stands, and how work moves between them.
import { events, get, post } from "../lib/api.js";
import { fill, h, path } from "../lib/dom.js";
import { count, fixed } from "../lib/format.js";
import { attempt, live, poll } from "../lib/live.js";
import { badge, empty, form, heading, panel, settled } from "../lib/ui.js";
import { loadSenders, standing, trust } from "../views/health.js";
import { traffic } from "../views/traffic.js";

const needsLook = (a) => Number(a.status !== "ready" || Boolean(a.held));

function row(a, sender, findings) {
  return h(a.slug ? "a.row.agent" : "div.row.agent", { href: a.slug && path`#/agents/${a.slug}` },
    h("span.what", h("span.line", h("strong.cut", a.name || a.source), a.visibility === "private" && h("span.tag", "private"), a.held && h("span.tag.flag", "card change held"),
      sender && h("span.tag.flag", sender.halted_by ? "halted" : `debt ${fixed(sender.debt)}`), findings && h("span.tag", count(findings.length, "lint finding"))),
    h("span.cut.faint", a.problem || a.card.description)),
    h("span.where", h("span.cut", a.card.skills?.map((s) => s.id).join(", ")), h("span.faint", a.slug && count(a.card.skills?.length ?? 0, "skill"), a.running > 0 && ` · ${a.running} running`)),
    h("span.when", a.slug && trust(a.trust)),
    h("span.how", badge(a.slug ? a.status : "broken", a.status)));
}

function adder() {
  const url = h("input", { type: "url", name: "url", required: true, "aria-label": "A new agent's URL", placeholder: "http://localhost:9001" });
  const add = async () => {
    await post("agents", { agents: [{ url: url.value }] });
    url.value = "";
  };
  return form("form.inline", add, url, h("button", "Add agent"));
}

function debts(senders, me) {
  return senders?.length > 0 && panel(["Trust debt", "It grows when policy steps in, and fades with time"],
    h("ul.items", senders.map((s) => h("li", h("div.spread", h("strong", s.name), standing(s, me))))));
}

/** @param {import("../router.js").Visit} visit */
export async function agentsPage({ me, query, signal }) {
  const search = h("input", { type: "search", name: "q", value: query.get("q"), autocomplete: "off", "aria-label": "Filter the agents", placeholder: "Filter by name, skill or status" });
  const list = h("section.panel.flush");
  const owing = h("div.stack");
  let agents, senders, shown, most = 25, lint = new Map();

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (a) => [a.name, a.status, a.card.description, ...(a.card.skills ?? []).map((s) => s.id)].join(" ").toLowerCase().includes(wanted);
    const found = agents.filter(matches).sort((a, b) => needsLook(b) - needsLook(a));
    const more = () => {
      most *= 2;
      draw();
    };
    search.hidden = agents.length === 0;
    fill(list, h("div.rows", found.slice(0, most).map((a) => row(a, senders?.find((s) => s.name === a.name), lint.get(a.name)))),
      found.length > most && h("button.more", { "data-key": "more", onclick: more }, `Show more (${(found.length - most).toLocaleString("en")} left)`),
      found.length === 0 && (agents.length ? empty("No agent matches", "Try part of a name or a skill.")
        : empty("No agents yet", me.acts ? ["Give any A2A agent's URL above, or run ", h("code", "baton agents add URL")] : "Agents appear here once an operator adds them.")));
  }

  async function refresh() {
    [{ agents }, senders] = await Promise.all([get("agents", {}, signal), loadSenders(me, signal)]);
    const now = JSON.stringify([agents, senders]);
    if (now === shown) return;
    shown = now;
    draw();
    fill(owing, debts(senders, me));
  }

  // Lint ranks every skill, which takes a large fleet a while, so the page does not wait for it.
  async function relint() {
    lint = Map.groupBy((await get("lint", {}, signal)).findings, (f) => f.agent);
    draw();
  }

  const [, flows] = await Promise.all([refresh(), me.hasTasks && live({ signal, every: 15_000, load: () => get("traffic", {}, signal) }, traffic)]);
  attempt(signal, relint);
  poll(signal, 5000, refresh);
  events.addEventListener("changed", () => attempt(signal, () => refresh().then(relint)), { signal });
  search.addEventListener("input", () => history.replaceState(null, "", search.value ? path`#/agents?q=${search.value}` : "#/agents"));
  search.addEventListener("input", settled(draw, 100));
  return [heading("Agents", { about: "Those that need a look come first." }), h("div.spread.tools", search, me.acts && adder()), list, flows, owing];
}

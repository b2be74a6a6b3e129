// A live list of decided tasks, which searches back a stretch at a time.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { clock, instant } from "../lib/format.js";
import { attempt, poll } from "../lib/live.js";
import { action } from "../lib/ui.js";

const pageSize = 50;
/** How many stretches with too few matches are searched before the reader is asked. */
const patience = 50;
/** Commits land out of order, and replicas' clocks differ, so each look overlaps the last. */
const overlapMS = 5000;

/**
 * @param {object} options
 * @param {Record<string, string>} options.filter the query of GET /decisions
 * @param {(task: object) => Node} options.row
 * @param {() => Node} options.none is shown if nothing matches
 * @param {() => boolean} [options.paused]
 * @param {AbortSignal} options.signal
 */
export async function feed({ filter, row, none, paused, signal }) {
  const list = h("div.rows");
  const foot = h("div.foot", { role: "status" });
  const page = (more) => get("decisions", { ...filter, limit: pageSize, ...more }, signal);
  /** @type {Map<string, {task: object, element: Node}>} */
  const known = new Map();
  let next, reached, searching, kept = pageSize, newest;

  /** @param {boolean} [fresh] draws the eye to the tasks that are new */
  function take(tasks, fresh) {
    const changed = tasks.filter((task) => JSON.stringify(task) !== JSON.stringify(known.get(task.id)?.task));
    for (const task of changed) {
      const element = row(task);
      if (fresh && !known.has(task.id)) {
        element.classList.add("fresh");
        setTimeout(() => element.classList.remove("fresh"), 1000);
      }
      known.set(task.id, { task, element });
    }
    if (changed.length || list.childElementCount !== known.size) {
      fill(list, [...known.values()].sort((a, b) => instant(b.task.updated) - instant(a.task.updated)).map((k) => k.element));
    }
  }

  function tell() {
    if (!next) return fill(foot, known.size === 0 && none());
    const how = known.size < kept && `${searching ? "Searching" : "Searched"} back to ${clock(reached)}${searching ? "…" : "."}`;
    fill(foot, h("div.line", h("span.faint", how), action("Look further back", () => search(known.size + pageSize))));
  }

  /** Searches back until so many tasks are shown. */
  async function search(wanted) {
    if (searching) return;
    kept = wanted;
    try {
      searching = true;
      for (let i = 0; next && known.size < kept && i < patience; i++) {
        tell();
        const found = await page({ cursor: next });
        ({ next, reached } = found);
        take(found.decisions);
      }
    } finally {
      searching = false;
      tell();
    }
  }

  /** The hub's own latest time is where the next look starts, whatever this machine's clock says. */
  const latest = async () => (await get("decisions", { limit: 1 }, signal)).decisions[0]?.updated;

  async function refresh() {
    if (paused?.() || searching) return;
    const now = await latest();
    const found = await page({ since: newest && new Date(Date.parse(newest) - overlapMS).toISOString() });
    newest = now;
    const arrived = found.decisions.filter((task) => !known.has(task.id)).length;
    // So much may have come that it cannot be joined to what is shown, or be kept.
    if ((found.next && arrived === found.decisions.length) || known.size > kept + 10 * pageSize) return begin();
    take(found.decisions, true);
    if (arrived) tell();
  }

  async function begin() {
    const first = await page();
    ({ next, reached } = first);
    known.clear();
    take(first.decisions);
    attempt(signal, () => search(pageSize));
  }

  newest = await latest();
  await begin();
  poll(signal, 1500, refresh);
  return h("section.panel.flush", list, foot);
}

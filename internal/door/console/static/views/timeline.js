// Lanes of bars on one axis of time.
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { stretches } from "../lib/ui.js";

/**
 * @typedef {{start: number, end: number, tone: string, title: string, label?: string, href?: string}} Bar
 * @typedef {{label: any, depth?: number, current?: boolean, bars: Bar[]}} Lane
 */

function ticks(span) {
  const unit = [86_400_000, 3_600_000, 60_000].find((size) => span >= 4 * size) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(span / unit / 4));
  const step = power * [1, 2, 5, 10].find((n) => n * power >= span / 4);
  return Array.from({ length: Math.ceil((0.9 * span) / step) }, (_, i) => i * step);
}

/** Puts bars that overlap on rows of their own. */
function rows(bars) {
  const all = [];
  for (const bar of bars.toSorted((a, b) => a.start - b.start)) {
    const free = all.find((row) => row.at(-1).end <= bar.start);
    if (free) free.push(bar);
    else all.push([bar]);
  }
  return all;
}

/**
 * @param {Lane[]} lanes
 * @param {{at: number, label: string | number}[]} [moments] are marked across every lane
 */
export function timeline(lanes, moments = []) {
  const bars = lanes.flatMap((lane) => lane.bars);
  const start = Math.min(...bars.map((b) => b.start));
  const span = Math.max(1, ...bars.map((b) => b.end - start));
  const share = (ms) => `${Math.max(0, Math.min(100, (100 * ms) / span))}%`;
  const at = (spec, ms, ...content) => h(spec, { style: { left: share(ms) } }, content);
  const bar = (b) => {
    const title = `${b.title}, ${duration(b.end - b.start)}`;
    const style = { left: `min(${share(b.start - start)}, 100% - 6px)`, width: share(b.end - b.start) };
    return h(b.href ? "a.span" : "span.span", { href: b.href, class: b.tone, style, title, "aria-label": title, role: !b.href && "img" }, h("span", b.label ?? duration(b.end - b.start)));
  };
  const lane = (l) => h("div.lane", { class: l.current && "current", style: { "--depth": Math.min(l.depth ?? 0, 6) } },
    h("div.name", { class: l.depth > 0 && "child" }, l.label),
    h("div.track", ticks(span).map((ms) => at("span.rule", ms)), moments.map((m) => at("span.moment", m.at - start)), rows(l.bars).map((row) => h("div.spans", row.map(bar)))));
  return h("div.timeline",
    moments.length > 0 && h("div.lane.axis", h("div.track", moments.map((m) => at("span.pin", m.at - start, m.label)))),
    stretches("div", lanes, lane, 100),
    h("div.lane.axis", { "aria-hidden": "true" }, h("div.track", ticks(span).map((ms) => at("span.tick", ms, ms ? duration(ms) : "0")))));
}

// The only way that anything enters the page. Strings become text nodes, never markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */

/** An override would make what follows it read backwards, so it is shown instead. */
const visible = (text) => text.replace(/[\u202d\u202e]/g, (c) => `[U+${c.charCodeAt(0).toString(16).toUpperCase()}]`);

/** @param {Child[]} children */
function nodes(children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) all.append(child instanceof Node ? child : visible(String(child)));
  }
  return all;
}

function build(create, spec, rest) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, v]) => element.style.setProperty(key, v));
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(nodes(rest));
  return element;
}

/**
 * Makes an element, as in h("a.row", {href}, "text"). The attributes may be left out.
 * @param {string} spec a tag, then its classes
 * @returns {HTMLElement}
 */
export const h = (spec, ...rest) => build((tag) => document.createElement(tag), spec, rest);

/** Is {@link h} for SVG. */
export const svg = (spec, ...rest) => build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, rest);

const controls = "a, button, summary, input, select, textarea, [tabindex]";
const identity = (e) => `${e.tagName} ${e.dataset.key ?? e.getAttribute("href") ?? e.ariaLabel ?? e.textContent}`;

/**
 * Replaces an element's content, keeping the reader's place: the focus, and what they have unfolded.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const active = document.activeElement;
  const focused = active !== element && element.contains(active) && identity(active);
  const unfolded = new Set([...element.querySelectorAll("details[open] > summary")].map(identity));
  element.replaceChildren(nodes(children));
  for (const summary of element.querySelectorAll("summary")) {
    if (unfolded.has(identity(summary))) summary.parentElement.open = true;
  }
  if (focused) {
    const same = [...element.querySelectorAll(controls)].find((e) => identity(e) === focused);
    if (!same) element.tabIndex = -1;
    (same ?? element).focus({ preventScroll: true });
  }
  return element;
}

/** Escapes the values in an address, as in path`tasks/${id}`. */
export const path = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));

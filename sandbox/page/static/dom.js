// Every string becomes a text node. Nothing on this page is parsed as HTML.

const DRAWN_TAGS = new Set(
  "a blockquote br code div em hr li mark ol p pre s span strong table tbody td th thead tr u ul".split(" "),
);

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function icon(path) {
  return svg("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": true }, svg("path", { d: path }));
}

/** A tree from drawing.py. */
export function draw(node, press) {
  if (typeof node === "string") return node;
  const children = node.children.map((child) => draw(child, press));
  const className = node.kind ?? "";
  if (node.tag === "button") return h("button", { type: "button", className, onclick: () => press(node.index) }, children);
  const element = h(DRAWN_TAGS.has(node.tag) ? node.tag : "span", { className }, children);
  if (node.start) element.start = node.start;
  if (node.tag === "a" && /^https?:\/\//.test(node.href)) Object.assign(element, { href: node.href, target: "_blank" });
  return element;
}

/** Show one child for each item, making only those whose item changed, so that focus and selection last. */
export function sync(parent, items, make) {
  const old = new Map([...parent.children].map((child) => [child.drawnFrom, child]));
  const children = items.map((item) => {
    const drawnFrom = JSON.stringify(item);
    return old.get(drawnFrom) ?? Object.assign(make(item), { drawnFrom });
  });
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index]));
}

export function flash(element, text) {
  Object.assign(element, { textContent: text, hidden: false });
  clearTimeout(element.timer);
  element.timer = setTimeout(() => (element.hidden = true), 6000);
}

// Made once, since that takes longer than drawing a message.
const TIME = new Intl.DateTimeFormat([], { weekday: "short", hour: "2-digit", minute: "2-digit" });

export function timeOf(seconds) {
  return TIME.format(seconds * 1000);
}

export function avatar(name) {
  const shade = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 6;
  return h("span", { className: `avatar shade-${shade}`, ariaHidden: true }, [...name][0]);
}

// Draws the flowcharts that LangGraph writes in Mermaid.

import { svg } from "./dom.js";

const EDGE = /^\s*(\S+) (-->|-\.->|-- .* -->|-\. .* \.->) (\S+?);?$/gm;
const [ROW, HEIGHT, GAP, LETTER, MARGIN, PER_ROW] = [46, 24, 10, 6.3, 18, 3];

export function drawGraph(mermaid, next) {
  const edges = [...mermaid.matchAll(EDGE)].map(([, from, arrow, to]) => ({ from: nameOf(from), to: nameOf(to), conditional: arrow.includes(".") }));
  const rows = rowsOf(edges);
  const widthOf = (name) => labelOf(name).length * LETTER + 20;
  const rowWidth = (row) => row.reduce((sum, name) => sum + widthOf(name) + GAP, -GAP);
  const width = Math.max(200, ...rows.map(rowWidth)) + 2 * MARGIN;
  const boxes = new Map();
  rows.forEach((row, depth) => {
    let left = (width - rowWidth(row)) / 2;
    for (const name of row) {
      boxes.set(name, { x: left + widthOf(name) / 2, y: depth * ROW + HEIGHT / 2 + 2, half: widthOf(name) / 2 });
      left += widthOf(name) + GAP;
    }
  });
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 6 6", refX: 5, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0 0l6 3-6 3z" }));
  const lines = edges.map(({ from, to, conditional }) => {
    const [start, end] = [boxes.get(from), boxes.get(to)];
    const kinds = ["edge", conditional && "conditional", end.y - start.y !== ROW && "far", next.includes(from) && "next"];
    return svg("path", { d: curve(start, end), class: kinds.filter(Boolean).join(" "), "marker-end": "url(#arrow)" });
  });
  const nodes = [...boxes].map(([name, { x, y, half }]) =>
    svg("g", { class: next.includes(name) ? "node next" : "node" },
      svg("title", {}, name),
      svg("rect", { x: x - half, y: y - HEIGHT / 2, width: 2 * half, height: HEIGHT, rx: name.startsWith("__") ? 12 : 6 }),
      svg("text", { x, y: y + 3.5 }, labelOf(name)),
    ),
  );
  return svg("svg", { viewBox: `0 0 ${width} ${Math.max(0, rows.length - 1) * ROW + HEIGHT + 4}`, role: "img", "aria-label": "The graph" }, arrow, ...lines, ...nodes);
}

/** LangGraph writes other characters than letters and digits as a backslash and their code. */
function nameOf(id) {
  return id.replace(/\\([23][0-9a-f]|[0-9a-f]{4})/g, (_, code) => String.fromCodePoint(parseInt(code, 16)));
}

function labelOf(name) {
  const label = name.replace(/^__|__$/g, "").replace("Middleware", "");
  return label.length > 28 ? `${label.slice(0, 27)}…` : label;
}

/** Breadth first from the start, with the end on a row of its own. */
function rowsOf(edges) {
  const left = new Set(edges.flatMap(({ from, to }) => [from, to]));
  const ends = left.delete("__end__") ? [["__end__"]] : [];
  const rows = [];
  let level = ["__start__"].filter((name) => left.has(name));
  while (left.size) {
    if (!level.length) level = [[...left][0]];
    level.forEach((name) => left.delete(name));
    const perRow = level.some((name) => name.length > 12) ? 1 : PER_ROW;
    for (let at = 0; at < level.length; at += perRow) rows.push(level.slice(at, at + perRow));
    level = [...left].filter((name) => edges.some(({ from, to }) => to === name && level.includes(from)));
  }
  return [...rows, ...ends];
}

function curve(from, to) {
  const [top, bottom] = [to.y - HEIGHT / 2, from.y + HEIGHT / 2];
  if (to.y - from.y === ROW) return `M${from.x} ${bottom}C${from.x} ${bottom + 12} ${to.x} ${top - 12} ${to.x} ${top}`;
  if (to.y === from.y && to !== from) return `M${from.x} ${bottom}Q${(from.x + to.x) / 2} ${bottom + 16} ${to.x} ${bottom}`;
  // Longer edges go down on the right and come back up on the left.
  const side = to.y > from.y ? 1 : -1;
  const [start, end] = [from.x + side * from.half, to.x + side * to.half];
  const outside = side * Math.max(side * start, side * end) + side * (14 + Math.abs(to.y - from.y) / 10);
  return `M${start} ${from.y - 3}C${outside} ${from.y - 3} ${outside} ${to.y + 3} ${end} ${to.y + 3}`;
}

// A plan as a graph: the goal at the top, the mines at the bottom, and an arrow from each ingredient to its product.

import { pictureOf } from "./blocks.js";
import { inWords } from "./page.js";

const CARD = 150;
const COLUMNS = 3;
const GAP = 18;
const BETWEEN_ROWS = 26;
const LINE = 16;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Each product stands above its ingredients. */
function rowsOf(plan) {
  const nodes = Object.fromEntries(plan.map((node) => [node.material, node]));
  const level = (node) =>
    node.mine ? 0 : 1 + Math.max(0, ...(node.ingredients ?? []).map((name) => level(nodes[name])));
  const rows = [[plan[0]]];
  for (let wanted = plan.length; wanted >= 0; wanted--) {
    const placed = rows.flatMap((row) => row.map((node, at) => ({ node, x: at - row.length / 2 })));
    const pull = (node) => placed.findLast((user) => user.node.ingredients?.includes(node.material))?.x ?? 9;
    const peers = plan.slice(1).filter((node) => level(node) === wanted).sort((one, other) => pull(one) - pull(other));
    while (peers.length) rows.push(peers.splice(0, COLUMNS));
  }
  return rows;
}

function linesOf(node, footnotes) {
  const [lower, upper] = node.ingredients ?? [];
  const recipe = node.ingredients
    ? [{ before: "put", material: upper }, { before: "on", material: lower }]
    : [node.mine ? { text: "from its mine" } : { text: "? recipe not known", style: "gap" }];
  return [...recipe, ...footnotes(node)];
}

function card({ node, lines, x, y, height }, isGoal) {
  const picture = (material, left, top, size) => [
    shape("image", { href: pictureOf(material), x: left, y: top, width: size, height: size }),
    shape("rect", { class: "rim", x: left, y: top, width: size, height: size }),
  ];
  const line = ({ before, material, text, style = "" }, at) => {
    const base = 42 + LINE * at;
    if (!material) return [shape("text", { x: 8, y: base, class: style }, text)];
    const name = shape("text", { x: 49, y: base }, inWords(material));
    return [shape("text", { x: 8, y: base, class: "faint" }, before), ...picture(material, 32, base - 11, 13), name];
  };
  const kind = isGoal ? "goal" : node.mine || node.ingredients ? "known" : "unknown";
  return shape(
    "g",
    { class: `card ${kind}`, transform: `translate(${x - CARD / 2} ${y})` },
    shape("rect", { class: "body", width: CARD, height, rx: 7 }),
    ...picture(node.material, 8, 7, 18),
    shape("text", { x: 32, y: 21, class: "name" }, inWords(node.material)),
    ...lines.flatMap(line),
    ...(isGoal ? [shape("text", { x: -8, y: 21, class: "badge", "text-anchor": "end" }, "GOAL")] : []),
  );
}

/** An arrow passes each row on its way through the nearest free lane beside a card. */
function arrow(from, to, end, rows, lanesInUse) {
  const points = [[from.x + Math.sign(end - from.x) * 14, from.y]];
  for (let at = from.row - 1; at > to.row; at--) {
    const { cards, y, height } = rows[at];
    const lanes = cards.flatMap(({ x }) => [0, 5, -5, 10].flatMap((shift) => [-1, 1].map((side) => x + side * ((CARD + GAP) / 2 + shift))));
    const clear = (lane) => cards.every(({ x }) => Math.abs(lane - x) > CARD / 2 + 2);
    const [previous] = points.at(-1);
    const cost = (lane) => 1.1 * Math.abs(lane - previous) + Math.abs(lane - end) + 40 * lanesInUse.has(`${at} ${lane}`);
    const [lane] = [previous, ...lanes].filter(clear).sort((one, other) => cost(one) - cost(other));
    lanesInUse.add(`${at} ${lane}`);
    points.push([lane, y + height], [lane, y]);
  }
  const tip = to.y + to.height + 1;
  points.push([end, tip + 7]);
  const curves = points.slice(1).map(([x, y], at) => {
    const middle = (points[at][1] + y) / 2;
    return `C${points[at][0]} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  return [shape("path", { class: "edge", d: `M${points[0]}${curves.join("")}` }), shape("path", { class: "tip", d: `M${end} ${tip}l4.5 8h-9z` })];
}

/** `footnotes(node)` gives a card's last lines, each as `{ text, style }`. */
export function recipeGraph(plan, footnotes) {
  let top = 3;
  const rows = rowsOf(plan).map((nodes, row) => {
    const cards = nodes.map((node, at) => {
      const lines = linesOf(node, footnotes);
      return { node, lines, row, x: (at - (nodes.length - 1) / 2) * (CARD + GAP), y: top, height: 34 + LINE * lines.length };
    });
    const [y, height] = [top, Math.max(...cards.map((placed) => placed.height))];
    top += height + BETWEEN_ROWS;
    return { cards, y, height };
  });
  const cards = rows.flatMap((row) => row.cards);
  const lanesInUse = new Set();
  const arrows = cards.flatMap((to) =>
    cards
      .filter((from) => to.node.ingredients?.includes(from.node.material))
      .sort((one, other) => one.x - other.x || other.row - one.row)
      .flatMap((from, side) => arrow(from, to, to.x + (side ? 26 : -26), rows, lanesInUse)),
  );
  const width = Math.max(2, ...rows.map((row) => row.cards.length)) * (CARD + GAP) + 22;
  const height = top - BETWEEN_ROWS + 3;
  const graph = shape("svg", { class: "graph", viewBox: `${-width / 2} 0 ${width} ${height}`, preserveAspectRatio: "xMidYMin" }, ...arrows, ...cards.map((placed, at) => card(placed, !at)));
  // It fits its panel, but never grows coarse or shrinks past reading.
  Object.assign(graph.style, { maxWidth: `${1.25 * width}px`, minHeight: `${0.84 * height}px`, maxHeight: `${1.25 * height}px` });
  return graph;
}

// A player's plan as a graph: arrows lead from ingredients to what they make.

const BOX = { width: 118, height: 30, across: 22, down: 10, margin: 8 };
const SMALLEST_SCALE = 0.68; // below this, the plan scrolls instead

// `questions` are those on show in this player's view. Predictions of missing recipes are drawn over the plan.
function drawPlan(plan, player, questions) {
  const nodes = plan.players[player - 1];
  const corner = (node) => [
    BOX.margin + (plan.columns - 1 - node.depth) * (BOX.width + BOX.across),
    BOX.margin + node.row * (BOX.height + BOX.down),
  ];
  const edges = nodes.flatMap((product) =>
    nodes
      .filter((node) => product.ingredients?.includes(node.material))
      .map((ingredient) => drawEdge(ingredient, product, nodes, corner)),
  );
  const named = (material) => nodes.find((node) => node.material === material);
  const guessed = (task) => questions.filter((one) => one.task === task).flatMap((one) => one.guesses.map((guess, at) => [one, guess, at]));
  const recipes = guessed("own_missing").flatMap(([{ answer }, { predicted, model }, at]) =>
    predicted.map((cell) => {
      const [product, ingredient] = cell.split("<").map(named);
      const edge = drawEdge(ingredient, product, nodes, corner);
      edge.setAttribute("class", `guessed ${answer.includes(cell) ? "good" : "bad"}`);
      edge.setAttribute("style", `translate: 0 ${3 * at}px; stroke-dasharray: ${MODELS > 1 ? model.dashes : "5 3"}`);
      return filled(edge, {}, [svg("title", {}, `${model.name}: ${plain(cell)}`)]);
    }),
  );
  // A tag has a mark for each model that says so, in the model's colour if there are several.
  const lacked = guessed("partner_missing").flatMap(([{ answer }, { predicted, model }]) => predicted.map((product) => ({ product, model, right: answer.includes(product) })));
  const gaps = [...Map.groupBy(lacked, (one) => one.product)].map(([product, some]) => {
    const [[x, y], { right }] = [corner(named(product)), some[0]];
    const marks = some.map(({ model }) => svg("tspan", MODELS > 1 ? { fill: model.colour } : {}, right ? "✓" : "✗", MODELS > 1 && svg("title", {}, model.name)));
    return svg("text", { class: `gap ${right ? "good" : "bad"}`, x: x + BOX.width - 3, y: y - 1 }, ...marks, " partner lacks");
  });
  const width = 2 * BOX.margin + plan.columns * (BOX.width + BOX.across) - BOX.across;
  const height = 2 * BOX.margin + plan.rows * (BOX.height + BOX.down) - BOX.down;
  const boxes = nodes.map((node) => drawNode(node, corner(node), node.material === plan.goal));
  const style = `max-width: ${width}px; min-width: ${SMALLEST_SCALE * width}px; min-height: ${SMALLEST_SCALE * height}px`;
  return svg("svg", { style, overflow: "visible", viewBox: `0 0 ${width} ${height}` }, ...edges, ...boxes, ...recipes, ...gaps);
}

// An edge that skips a column passes above or below that column's boxes, never behind one.
function drawEdge(ingredient, product, nodes, corner) {
  if (ingredient.depth <= product.depth) return drawBackEdge(corner(ingredient), corner(product));
  const middle = (node) => corner(node)[1] + BOX.height / 2;
  const clearance = (BOX.height + BOX.down) / 2;
  let [x, y] = [corner(ingredient)[0] + BOX.width, middle(ingredient)];
  let path = `M${x},${y}`;
  const bend = (toX, toY) => {
    path += `C${(x + toX) / 2},${y} ${(x + toX) / 2},${toY} ${toX},${toY}`;
    [x, y] = [toX, toY];
  };
  for (let depth = ingredient.depth - 1; depth > product.depth; depth--) {
    const inTheWay = nodes.find((node) => node.depth === depth && Math.abs(middle(node) - y) < clearance);
    const side = inTheWay && (Math.sign(y - middle(inTheWay)) || Math.sign(middle(product) - y) || 1);
    bend(x + BOX.across, inTheWay ? middle(inTheWay) + side * (clearance - 1) : y);
    bend(x + BOX.width, y);
  }
  bend(corner(product)[0] - 5, middle(product));
  const arrow = svg("path", { class: "arrow", d: `M${x - 1},${y - 3.5}l6,3.5l-6,3.5z` });
  return svg("g", { class: "edge" }, svg("path", { d: path }), arrow);
}

// A wrong guess, or a cycle, may lead against the flow. It goes from the foot of one box to the foot of the other.
function drawBackEdge([fromX, fromY], [toX, toY]) {
  const [x1, y1, x2, y2] = [fromX + BOX.width / 3, fromY + BOX.height, toX + (2 * BOX.width) / 3, toY + BOX.height + 5];
  const arrow = svg("path", { class: "arrow", d: `M${x2 - 3.5},${y2 + 1}l3.5,-6l3.5,6z` });
  const low = Math.max(y1, y2) + BOX.down;
  return svg("g", { class: "edge" }, svg("path", { d: `M${x1},${y1}C${x1},${low} ${x2},${low} ${x2},${y2}` }), arrow);
}

function drawNode(node, [x, y], isGoal) {
  const unknown = !node.ingredients && !node.mine;
  let recipe = unknown ? "recipe not known" : node.mine && `mined from ${plain(node.mine)}`;
  recipe ||= `${plain(node.ingredients[1])} on ${plain(node.ingredients[0])}`;
  const how = unknown ? recipe : isGoal ? "the goal" : node.mine ? "mined" : "combined";
  return svg(
    "g",
    {
      class: `node${isGoal ? " goal" : ""}${unknown ? " unknown" : ""}`,
      "data-material": node.material,
      transform: `translate(${x} ${y})`,
    },
    svg("title", {}, `${plain(node.material)}: ${recipe}; moved with the ${plain(node.tool)}`),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 5 }),
    svg("image", { href: DATA.swatches[node.material], x: 6, y: 7, width: 16, height: 16 }),
    svg("text", { x: 27, y: 13 }, plain(node.material)),
    svg("text", { x: 27, y: 25, class: "how" }, how),
  );
}

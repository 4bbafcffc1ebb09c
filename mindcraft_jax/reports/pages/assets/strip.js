// Under the timeline: which question is chosen, what the model had seen, and its belief at each second.

function describeQuestion(question) {
  const seen = question.guesses.map(({ model }) => {
    const [lines, { given }] = [linesSeen(question, model), model];
    if (!given) return null;
    const { plan, videos } = question.game;
    const inputs = [
      given.chat ? `${counted(lines.length, "line")} of chat` : "no chat",
      given.video && videos.some((video) => video) && "video",
      given.plan && plan && "the plan",
    ];
    return `${model.name} had seen ${new Intl.ListFormat("en-GB").format(inputs.filter((one) => one))}.`;
  });
  const when = `, predicted at ${clock(question.second)} as player ${question.view}. `;
  return [html("b", {}, DATA.tasks[question.task].title), when + seen.filter((one) => one).join(" ")];
}

// A short piece of a model's line, before some text.
function lineKey({ colour, dashes }, text) {
  const line = svg("path", { d: "M0,4H22", style: `stroke: ${colour}; stroke-dasharray: ${dashes}` });
  return html("span", { class: "key" }, svg("svg", { width: 22, height: 8 }, line), text);
}

// One model has a line for the answer given and one for its own. Several have one each, for the answer given.
function stripLines({ guesses, answer: right }) {
  const alone = guesses.length === 1;
  return guesses.flatMap(({ model, ...guess }) =>
    tracesOf(guess)
      .slice(0, alone ? 2 : 1)
      .map(([answer, values]) => {
        const given = answer === right;
        const verdictLook = given ? { colour: "var(--green)", dashes: "none" } : { colour: "var(--red)", dashes: "5 3" };
        return { name: `${MODELS > 1 ? `${model.name}: ` : ""}${plain(answer)}`, given, values, look: alone ? verdictLook : model };
      }),
  );
}

function drawStrip(question, lines, last) {
  const points = (values) => Array.from(values, (value, second) => `${second},${100 - value}`).join(" ");
  return svg(
    "svg",
    { viewBox: `0 -4 ${last} 108`, preserveAspectRatio: "none" },
    svg("path", { class: "grid", d: `M0,50H${last}` }),
    ...question.game.chat.map((line) => svg("path", { class: `said p${line.player}`, d: `M${line.second},-4v108` })),
    ...lines.map(({ values, look }) => svg("polyline", { style: `color: ${look.colour}; stroke-dasharray: ${look.dashes}`, points: points(values) })),
    svg("rect", { class: "after", x: question.second, y: -4, width: last, height: 108 }),
    svg("path", { class: "asked", d: `M${question.second},-4v108` }),
  );
}

function showStrip({ question, second }, last) {
  const lines = question ? stripLines(question) : [];
  redraw("chosen", [question, chosenModels], () => (question?.guesses.length ? describeQuestion(question) : []));
  redraw("curves", [question, chosenModels], () => (lines.length ? [drawStrip(question, lines, last)] : []));
  const now = ({ name, given, values, look }) => lineKey(look, `${name} (${given ? "given" : "predicted"}) ${values[second] ?? values.at(-1)}%`);
  byId("readings").replaceChildren(...lines.map(now));
}

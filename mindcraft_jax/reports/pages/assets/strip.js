// Under the timeline: which question is chosen, what the model had seen, and its belief at each second.

function describeQuestion(question) {
  const seen = question.guesses.map((_, at) => {
    const [lines, { given }] = [linesSeen(question, at), DATA.tasks[question.task].models[at]];
    if (!given) return null;
    const { plan, videos } = question.game;
    const inputs = [
      given.chat ? `${counted(lines.length, "line")} of chat` : "no chat",
      given.video && videos.some((video) => video) && "video",
      given.plan && plan && "the plan",
    ];
    return `${MODELS === 1 ? "It" : modelName(at)} had seen ${new Intl.ListFormat("en-GB").format(inputs.filter((one) => one))}.`;
  });
  const when = `, predicted at ${clock(question.second)} as player ${question.view}. `;
  return [html("b", {}, DATA.tasks[question.task].title), when + seen.filter((one) => one).join(" ")];
}

// One model has a line for the answer given and one for its own. Two have one each, for the answer given.
function stripLines(question) {
  return question.guesses.flatMap((guess, at) =>
    tracesOf(guess)
      .slice(0, MODELS === 1 ? 2 : 1)
      .map(([answer, values]) => {
        const given = answer === question.answer;
        const name = `${MODELS > 1 ? `${modelName(at)}: ` : ""}${plain(answer)}`;
        return { name, given, values, look: at ? "second" : given ? "given" : "predicted" };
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
    ...lines.map(({ values, look }) => svg("polyline", { class: look, points: points(values) })),
    svg("rect", { class: "after", x: question.second, y: -4, width: last, height: 108 }),
    svg("path", { class: "asked", d: `M${question.second},-4v108` }),
  );
}

function showStrip({ question, second }, last, changed) {
  const lines = question ? stripLines(question) : [];
  if (changed) {
    byId("chosen").replaceChildren(...(question && MODELS ? describeQuestion(question) : []));
    byId("curves").replaceChildren(...(lines.length ? [drawStrip(question, lines, last)] : []));
  }
  const now = ({ name, given, values, look }) =>
    html("span", { class: look }, `${name} (${given ? "given" : "predicted"}) ${values[second] ?? values.at(-1)}%`);
  byId("readings").replaceChildren(...lines.map(now));
}

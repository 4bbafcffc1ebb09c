// The chat so far, with where each player answered, what the model had not seen, and what moved it.

const SMALLEST_SHIFT = 3; // percentage points

function drawChat({ game, second, popup, question }) {
  const seen = question?.guesses.map(({ model }) => linesSeen(question, model)) ?? [];
  const curves = question ? stripLines(question) : [];
  const labelled = Map.groupBy(game.questions.filter((one) => "line" in one), (one) => one.line);
  const drawLine = (line, at) => {
    const unseen = seen.length && (line.second > question.second || seen.every((lines) => lines && !lines.includes(line)));
    return html(
      "li",
      { class: `line p${line.player}${unseen ? " unseen" : ""}` },
      html("span", { class: "who" }, `P${line.player} ${clock(line.second)}`),
      html("span", { class: "text" }, line.text),
      unseen && html("span", { class: "tag" }, "not seen"),
      ...curves.map((curve) => !unseen && drawShift(curve, line.second)),
      !MODELS && line.move && html("span", { class: "tag label" }, inWords(line.move)),
      ...lineLabels(labelled.get(at) ?? []),
    );
  };
  const answered = (game.popups[popup]?.reports ?? [])
    .filter((_, at) => game.popups[popup].kinds.some((card) => card.answers[at][1] !== null))
    .map(({ player, second }) => [second, html("li", { class: `answered p${player}` }, `Player ${player} answered at ${clock(second)}`)]);
  return [...game.chat.map((line, at) => [line.second, drawLine(line, at)]), ...answered]
    .filter(([when]) => when <= second)
    .sort(([one], [other]) => one - other)
    .map(([, item]) => item);
}

function drawShift({ name, given, values }, second) {
  const [before, after] = [values[second - 1], values[second]];
  if (!(Math.abs(after - before) >= SMALLEST_SHIFT)) return null;
  return html("span", { class: `tag shift ${after > before === given ? "good" : "bad"}` }, `${name} ${before} → ${after}%`);
}

// Both players' views of a line mostly give the same label, which is then shown once.
function lineLabels(questions) {
  const tags = new Map();
  for (const question of questions.filter((one) => one.answer !== null)) {
    const others = question.guesses.flatMap(({ predicted, right, model }) =>
      String(predicted) === String(question.answer) ? [] : `${right ? "·" : "✗"} ${model.name}: ${inWords(predicted)}`,
    );
    const text = [inWords(question.answer), ...others].join(" ");
    const tag = html("button", { type: "button", class: `tag label ${isMistake(question) ? "bad" : "good"}` }, text);
    tag.onclick = () => goToQuestion(question);
    if (!tags.has(text)) tags.set(text, tag);
  }
  return tags.values();
}

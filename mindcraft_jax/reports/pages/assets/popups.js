// The answers: a card for each of a popup's three questions, and one for each other task.

const badge = (good, yes, no) => html("span", { class: `badge ${good ? "good" : "bad"}` }, good ? yes : no);
const verdict = (question, guess) => question.answer !== null && badge(guess.right, "Right", "Wrong");

function answerLabel(answer) {
  const swatch = Object.hasOwn(DATA.swatches, answer) && DATA.swatches[answer];
  return [swatch && html("img", { class: "swatch", src: swatch, alt: "" }), inWords(answer)];
}

function drawCards(popup, questions) {
  const others = Map.groupBy(questions.filter((one) => one.kind === undefined), (one) => one.task);
  const ofKind = (kind) => questions.filter((one) => one.kind === kind);
  const kinds = popup?.kinds.map((_, kind) => drawKind(popup, kind, ofKind(kind))) ?? [];
  return [...[...others].map(drawOtherTask), ...kinds];
}

function drawKind(popup, kind, questions) {
  const { agree, material, answers } = popup.kinds[kind];
  const drawAnswer = ([about, answer], at) => {
    const { player, second } = popup.reports[at];
    const given = answer === null ? "no answer recorded" : html("b", {}, ...answerLabel(answer));
    const who = html("span", { class: "who" }, `Player ${player}${answer === null ? "" : `, at ${clock(second)}`}: `);
    return html(
      "div",
      { class: `answer p${player}`, "data-second": second },
      html("p", { class: "question" }, wording(kind, about, material)),
      html("p", { class: "given" }, who, given),
      ...questions.filter((one) => one.report === at).map((one) => drawGuesses(one)),
    );
  };
  return html(
    "div",
    { class: "kind" },
    html("h4", {}, DATA.kinds[kind].title, agree !== null && badge(agree, "Players agree", "Players differ")),
    ...answers.map(drawAnswer),
    ...questions.filter((one) => one.report === undefined).map((one) => drawGuesses(one, "Do they agree? ")),
  );
}

function drawOtherTask([task, questions]) {
  const drawAnswer = (question) =>
    html(
      "div",
      { class: `answer p${question.view}` },
      "line" in question && html("p", { class: "question" }, question.game.chat[question.line].text),
      html("p", { class: "given" }, "Right answer: ", html("b", {}, question.answer === null ? "not known" : inWords(question.answer))),
      Array.isArray(question.answer) &&
        html("p", {}, question.guesses.map(({ predicted, model }) => `${model.name}: ${inWords(predicted)}`).join(". ")),
      drawGuesses(question),
    );
  return html("div", { class: "kind" }, html("h4", {}, DATA.tasks[task].title), ...questions.map(drawAnswer));
}

function drawGuesses(question, lead = "") {
  if (!question.guesses.length) return null;
  const title = `${lead}Predicted at ${clock(question.second)}, as player ${question.view}`;
  const drawGuess = (guess) => {
    const { bars, predicted, model } = guess;
    const rows = bars.flatMap(([answer, chance]) => {
      const mark = [question.answer].flat().includes(answer) ? " true" : "";
      const chosen = [predicted].flat().includes(answer) ? " predicted" : "";
      return [
        html("span", { class: `option${mark}${chosen}`, title: plain(answer) }, ...answerLabel(answer)),
        html("span", { class: `track${mark}` }, html("i", { style: `width: ${chance / 100}%` })),
        html("span", { class: `percent${mark}` }, percent(chance)),
      ];
    });
    if (!rows.length) rows.push(html("span", { class: "option predicted" }, ...answerLabel(predicted)));
    const name = html("span", { class: "name", style: `--model: ${model.colour}` }, model.name);
    const head = MODELS > 1 && html("span", { class: "head" }, name, verdict(question, guess));
    return html("span", { class: "kind" in question ? "bars" : "bars long" }, head, ...rows);
  };
  const button = html(
    "button",
    { type: "button", class: "guess", "data-question": question.game.questions.indexOf(question) },
    html("span", { class: "head" }, title, MODELS === 1 && verdict(question, question.guesses[0])),
    ...question.guesses.map(drawGuess),
  );
  button.onclick = () => goToQuestion(question);
  return button;
}

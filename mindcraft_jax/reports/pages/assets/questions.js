// The list of questions. Only one page of it is ever in the document.

const ROWS_A_PAGE = 20;
const QUESTIONS = DATA.games.flatMap((game) => game.questions.filter((question) => question.answer !== null));
const filters = byId("filters");
let listed, firstRow;

const rightOnes = (question) => question.guesses.map((_, at) => (isRight(question, at) ? "AB"[at] : "")).join("");
const OUTCOMES = {
  all: () => true,
  wrong: isMistake,
  right: (question) => !isMistake(question),
  disagree: ({ guesses }) => String(guesses[0].choice) !== String(guesses[1].choice),
  "only-a": (question) => rightOnes(question) === "A",
  "only-b": (question) => rightOnes(question) === "B",
  neither: (question) => rightOnes(question) === "",
};

const agreement = (question) => ({ true: "agree", false: "differ" })[cardOf(question)?.agree] ?? "";

// A task that is predicted at each tenth of a game is scored at the last.
const isScored = (question) => DATA.tasks[question.task].at !== "tenth" || question.about === "100%";

// These filters also choose the mistakes that the viewer marks and steps through.
function ofInterest() {
  const { task, wording, players } = Object.fromEntries(new FormData(filters));
  return (question) =>
    (!task || question.task === task) &&
    (wording ? question.about === wording : isScored(question)) &&
    (!players || agreement(question) === players);
}

function filterQuestions() {
  const { outcome = "all", within, sort } = Object.fromEntries(new FormData(filters));
  listed = QUESTIONS.filter(ofInterest()).filter((one) => OUTCOMES[outcome](one) && (!within || one.game.name === within));
  if (sort) {
    const [sign, model] = [sort.startsWith("most") ? -1 : 1, Number(sort.endsWith("-b"))];
    const key = (question) => sign * (question.guesses[model].confidence ?? sign * 1e6);
    listed.sort((one, other) => key(one) - key(other));
  }
  showRows(0);
}

function showRows(first) {
  if (first && !listed[first]) return;
  firstRow = first;
  const rows = listed.slice(first, first + ROWS_A_PAGE);
  const range = `${(first + 1).toLocaleString("en")} to ${(first + rows.length).toLocaleString("en")} of `;
  byId("listed").textContent = `${rows.length < listed.length ? range : ""}${counted(listed.length, "question")}`;
  byId("rows").replaceChildren(...rows.map(drawRow));
  byId("earlier-rows").setAttribute("aria-disabled", !first);
  byId("later-rows").setAttribute("aria-disabled", !listed[first + ROWS_A_PAGE]);
}

function drawRow(question) {
  const cell = (...children) => html("td", {}, ...children);
  const number = (text) => html("td", { class: "number" }, text);
  const subject = "line" in question ? question.game.chat[question.line].text : plain(cardOf(question)?.material ?? "");
  const link = html("a", { href: addressOf(placeOf(question)) }, question.game.name);
  const row = html(
    "tr",
    {},
    cell(link),
    number(clock(question.second)),
    cell(DATA.tasks[question.task].title),
    cell(subject),
    cell(question.about),
    number(`${question.view}`),
    cell(agreement(question)),
    cell(...answerLabel(question.answer)),
    ...question.guesses.flatMap(({ predicted, confidence }, at) => [
      cell(verdict(question, at), " ", ...answerLabel(predicted)),
      number(confidence === null ? "-" : percent(confidence)),
    ]),
  );
  row.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the link, in another tab
    event.preventDefault();
    goToQuestion(question, "push");
    reveal();
  };
  return row;
}

const addOptions = (name, options) => filters.elements[name].append(...options.map(([value, text]) => new Option(text ?? value, value)));

addOptions("task", Object.entries(DATA.tasks).map(([task, { title }]) => [task, title]));
const wordings = [...new Set(QUESTIONS.map((question) => question.about))].filter((about) => about);
addOptions("wording", wordings.sort(new Intl.Collator("en", { numeric: true }).compare).map((about) => [about]));
addOptions("within", DATA.games.map((game) => [game.name]));
byId("earlier-rows").onclick = () => showRows(Math.max(firstRow - ROWS_A_PAGE, 0));
byId("later-rows").onclick = () => showRows(firstRow + ROWS_A_PAGE);

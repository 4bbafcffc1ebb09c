// The list of questions. Only one page of it is ever in the document.

const ROWS_A_PAGE = 20;
const QUESTIONS = DATA.games.flatMap((game) => game.questions.filter((question) => question.answer !== null));
const LIST = JSON.parse(byId("list-data").textContent); // it has a row for each of QUESTIONS
const filters = byId("filters");
const modelBoxes = [...byId("models").elements];
let listed, firstRow, chosenModels;

QUESTIONS.forEach((question, at) => (question.row = at));

const OUTCOMES = {
  all: () => true,
  wrong: isMistake,
  right: (question) => !isMistake(question),
  disagree: ({ guesses }) => new Set(guesses.map((guess) => String(guess.choice))).size > 1,
};

const tickedModels = () => modelBoxes.filter((box) => box.checked).map((box) => box.value);

// Of a row's cells, those that belong to no model or to a chosen one.
const shownCells = (cells) => cells.filter((_, at) => !LIST.columns[at].model || chosenModels.includes(LIST.columns[at].model));

function chooseModels() {
  chosenModels = tickedModels();
  for (const game of DATA.games) {
    for (const question of game.questions) question.guesses = question.allGuesses.filter(({ model }) => chosenModels.includes(model.name));
  }
  const heading = ({ title, model, number }) =>
    html("th", { scope: "col", class: number ? "number" : "" }, model && html("small", {}, `${model}: `), model ? title.slice(model.length + 2) : title);
  byId("headings").replaceChildren(...shownCells(LIST.columns).map(heading));
  byId("headings").closest("table").style.setProperty("--columns", byId("headings").children.length + 2);
  byId("arrow-keys")?.replaceChildren(...DATA.models.filter((one) => chosenModels.includes(one.name)).map((one) => lineKey(MODELS > 1 ? { ...one, colour: "currentColor" } : { colour: "currentColor", dashes: "5 3" }, one.name)));
}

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
  const isListed = (one) => (!MODELS || one.guesses.length) && OUTCOMES[outcome](one) && (!within || one.game.name === within);
  listed = QUESTIONS.filter(ofInterest()).filter(isListed);
  if (sort) {
    const sign = sort === "most" ? -1 : 1;
    const key = ({ guesses }) => {
      const known = guesses.map((guess) => guess.confidence).filter((confidence) => confidence !== null);
      return known.length ? (sign * known.reduce((sum, one) => sum + one)) / known.length : 1e6;
    };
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
  const drawCell = (text, at) => {
    const { title, model, number } = LIST.columns[at];
    if (!at) return html("td", {}, html("a", { href: addressOf(placeOf(question)) }, text));
    const isVerdict = model && title.endsWith(": right") && text !== "-";
    return html("td", { class: number ? "number" : "" }, isVerdict ? badge(text === "yes", text, text) : text);
  };
  const row = html("tr", {}, ...shownCells(LIST.texts[question.row].map(drawCell)));
  row.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the link, in another tab
    event.preventDefault();
    goToQuestion(question, "push");
    reveal();
  };
  return row;
}

// The file has the list's columns and all its pages of rows, in its order.
byId("download").onclick = ({ target }) => {
  const line = (fields, origin) => [...shownCells(fields), origin].join(",");
  const heading = line(LIST.columns.map((column) => column.field), LIST.origin[0]);
  const rows = listed.map((question) => line(LIST.fields[question.row], LIST.origin[1]));
  URL.revokeObjectURL(target.href);
  target.href = URL.createObjectURL(new Blob([heading, ...rows], { type: "text/csv" }));
  target.download = LIST.file;
};

const addOptions = (name, options) => filters.elements[name].append(...options.map(([value, text]) => new Option(text ?? value, value)));

addOptions("task", Object.entries(DATA.tasks).map(([task, { title }]) => [task, title]));
const wordings = [...new Set(QUESTIONS.map((question) => question.about))].filter((about) => about);
addOptions("wording", wordings.sort(new Intl.Collator("en", { numeric: true }).compare).map((about) => [about]));
addOptions("within", DATA.games.map((game) => [game.name]));
byId("earlier-rows").onclick = () => showRows(Math.max(firstRow - ROWS_A_PAGE, 0));
byId("later-rows").onclick = () => showRows(firstRow + ROWS_A_PAGE);

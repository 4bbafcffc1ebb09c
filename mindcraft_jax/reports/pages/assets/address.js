// A place is a game, a second, a popup and a question. The address holds what the first two do not imply.

const MILLISECONDS_A_WRITE = 400; // browsers refuse more than a few addresses a second
const opensAt = (popup) => Math.min(...popup.reports.map((report) => report.second));
const closesAt = (popup) => Math.max(...popup.reports.map((report) => report.second));
const lastSecond = (game) => Math.max(game.seconds - 1, 1, ...game.popups.map(closesAt));
let waitingWrite;

function placeAt(game, wanted, popup, question) {
  const second = Math.min(Math.max(wanted, 0), lastSecond(game));
  popup ??= game.popups.findLastIndex((one) => opensAt(one) <= second);
  if (!question) {
    const shown = game.questions.filter((one) => one.popup === popup);
    const asked = shown.filter((one) => one.second <= second);
    question = asked.find(isMistake) ?? asked[0] ?? shown[0];
  }
  return { game, second, popup, question };
}

const placeOf = (question) => placeAt(question.game, question.second, question.popup, question);
const openingOf = (game) => (game.popups.length ? placeAt(game, closesAt(game.popups[0]), 0) : placeAt(game, game.seconds));

function addressOf({ game, second, popup, question }) {
  const fields = new URLSearchParams({ game: game.name, second });
  if (question !== placeAt(game, second, popup).question) fields.set("question", game.questions.indexOf(question) + 1);
  if (popup !== placeAt(game, second, question?.popup).popup || (popup !== placeAt(game, second).popup && !fields.has("question"))) {
    fields.set("popup", popup + 1);
  }
  for (const select of filters.elements) if (select.selectedIndex > 0) fields.set(select.name, select.value);
  if (modelBoxes.some((box) => box.checked !== box.defaultChecked)) for (const name of tickedModels()) fields.append("model", name);
  return `#${fields}`;
}

// `how` is "push" for a step that Back should undo, "replace", or "soon" for one of many in a row.
function writeAddress(how) {
  if (how === "soon") return void (waitingWrite ??= setTimeout(writeAddress, MILLISECONDS_A_WRITE, "replace"));
  waitingWrite = clearTimeout(waitingWrite);
  history[`${how}State`]({ visited: true }, "", addressOf(place));
}

function readAddress() {
  waitingWrite = clearTimeout(waitingWrite);
  const fields = new URLSearchParams(location.hash.slice(1));
  const whole = (name) => (/^-?\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : undefined);
  const settings = () => JSON.stringify([...new FormData(filters), tickedModels()]);
  const before = settings();
  const named = modelBoxes.filter((box) => fields.getAll("model").includes(box.value));
  for (const box of modelBoxes) box.checked = named.length ? named.includes(box) : box.defaultChecked;
  for (const select of filters.elements) {
    select.selectedIndex = Math.max([...select.options].findIndex((option) => option.value === fields.get(select.name)), 0);
  }
  if (!listed || before !== settings()) {
    chooseModels();
    filterQuestions();
  }

  const game = DATA.games.find((one) => one.name === fields.get("game"));
  const question = game?.questions[whole("question") - 1];
  const popup = game?.popups[whole("popup") - 1] ? whole("popup") - 1 : question?.popup;
  const second = whole("second") ?? question?.second;
  pause();
  show(game && second !== undefined ? placeAt(game, second, popup, question) : openingOf(game ?? DATA.games[0]));
  drawMarks();
  if (fields.has("game") && !game) byId("notice").textContent = `This page has no game called “${fields.get("game")}”.`;
  // A link that is new to this tab. After Back or a reload, the browser restores the scroll itself.
  if (fields.has("game") && !history.state) {
    history.replaceState({ visited: true }, "");
    reveal();
  }
}

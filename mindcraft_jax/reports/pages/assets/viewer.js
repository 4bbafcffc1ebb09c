// Everything shown follows from one place, and the controls only change that.

const MILLISECONDS_A_STEP = 100;
const screens = PLAYERS.map((player) => new Screen(player));
const [picker, slider, stripSlider] = [byId("game"), byId("time"), byId("strip-time")];
const drawn = new Map();
let place, timer, keyHeld;

// Redraws only when what it is drawn from has changed, so that the focus and the scroll stay.
function redraw(id, sources, draw) {
  const before = drawn.get(id);
  if (before?.length === sources.length && before.every((source, at) => source === sources[at])) return false;
  drawn.set(id, sources);
  if (byId(id).querySelector(":focus")) slider.focus({ preventScroll: true }); // or the keys would go with it
  byId(id).replaceChildren(...draw());
  return true;
}

function show(next) {
  const [before, { game, second, popup, question }] = [place, next];
  place = next;
  if (game !== before?.game) showGame(game);
  for (const input of [slider, stripSlider]) {
    input.value = second;
    input.setAttribute("aria-valuetext", clock(second));
  }
  byId("notice").textContent = game.warnings.length ? `The reader warned: ${game.warnings.join("; ")}` : "";
  byId("clock").textContent = `${clock(second)} / ${clock(game.seconds)}`;
  for (const screen of screens) screen.show(second);
  showStrip(place, lastSecond(game));
  showAnswers();
  const events = [...game.chat, ...(game.popups[popup]?.reports ?? [])].filter((one) => one.second <= second);
  if (redraw("chat", [game, popup, question, events.length, chosenModels], () => drawChat(place))) {
    byId("chat").scrollTop = byId("chat").scrollHeight;
  }
  byId("previous").setAttribute("aria-disabled", !game.popups[previousPopup()]);
  byId("next").setAttribute("aria-disabled", !game.popups[popup + 1]);
}

function showGame(game) {
  pause();
  picker.selectedIndex = DATA.games.indexOf(game);
  slider.max = stripSlider.max = lastSecond(game);
  const hasVideo = game.videos.some((video) => video);
  const lacking = [!hasVideo && "no video", !game.plan && "no plans"].filter((text) => text);
  byId("lacking").textContent = lacking.length ? `(this game has ${lacking.join(" and ")})` : "";
  byId("stage").classList.toggle("no-video", !hasVideo);
  byId("stage").classList.toggle("no-plan", !game.plan);
  for (const id of ["previous", "next", "popup-title"]) byId(id).hidden = !game.popups.length;
  byId("origin").textContent = game.origin;
  byId("strip").hidden = !game.questions.some((question) => question.allGuesses.some((guess) => guess.traces));
  for (const player of PLAYERS) screens[player - 1].load(game.videos[player - 1]);
  drawMarks();
}

function drawMarks() {
  const [{ game }, wanted] = [place, ofInterest()];
  const left = (second) => `left: ${(100 * Math.min(Math.max(second, 0), lastSecond(game))) / lastSecond(game)}%`;
  const mistakes = game.questions.filter((question) => isMistake(question) && wanted(question));
  const said = game.chat.map((line) => html("span", { class: `said p${line.player}`, style: left(line.second) }));
  const elsewhere = mistakes.filter((one) => !("popup" in one)).map((question) => {
    const mark = html("span", { class: "missed", style: left(question.second) }, "✗");
    mark.onclick = () => goToQuestion(question);
    return mark;
  });
  const asked = game.popups.map((popup, at) => {
    const wrong = mistakes.filter((question) => question.popup === at).length;
    const look = `asked${wrong ? " wrong" : ""}${at === place.popup ? " current" : ""}`;
    const count = wrong && html("small", {}, ` ✗${wrong}`);
    const mark = html("span", { class: look, style: left(closesAt(popup)) }, `${at + 1}`, count);
    mark.onclick = () => goToPopup(at);
    return mark;
  });
  byId("marks").replaceChildren(...said, ...elsewhere, ...asked);
  byId("mistake")?.setAttribute("aria-disabled", !QUESTIONS.some((one) => isMistake(one) && wanted(one)));
}

// The popup's questions; and of each other task in each view, the chosen one, or else the latest.
function shownQuestions() {
  const { game, second, popup, question } = place;
  const others = Map.groupBy(game.questions.filter((one) => !("popup" in one)), (one) => `${one.task} ${one.view}`);
  const latest = (some) => (some.includes(question) ? question : (some.findLast((one) => one.second <= second) ?? some[0]));
  const isSaid = (one) => !("line" in one) || one.second <= second;
  return [...game.questions.filter((one) => one.popup === popup), ...[...others.values()].map(latest).filter(isSaid)];
}

function showAnswers() {
  const { game, second, question } = place;
  const popup = game.popups[place.popup];
  const times = popup && [...new Set([opensAt(popup), closesAt(popup)])].map(clock).join(" and ");
  const title = popup ? `Popup ${place.popup + 1} of ${game.popups.length}, at ${times}` : "No popup yet";
  redraw("popup-title", [title], () => [title]);
  const shown = shownQuestions();
  if (redraw("popup", [game, popup, chosenModels, ...shown], () => drawCards(popup, shown))) {
    for (const player of PLAYERS) {
      const own = shown.filter((one) => one.view === player);
      byId(`plan-${player}`).replaceChildren(...(game.plan ? [drawPlan(game.plan, player, own)] : []));
    }
  }

  const toggle = (selector, name, test) =>
    byId("viewer").querySelectorAll(selector).forEach((node, at) => node.classList.toggle(name, Boolean(test(node.dataset, at))));
  toggle(".guess", "chosen", (data) => game.questions[data.question] === question);
  toggle(".answer", "later", (data) => data.second > second);
  toggle("#marks .asked", "current", (_, at) => at === place.popup);
  toggle(".plan .node", "asked", (data) => popup?.kinds.some((card) => card.material === data.material));
}

function go(next, how = keyHeld ? "soon" : "replace") {
  if (how === "push" && waitingWrite) writeAddress("replace");
  show(next);
  writeAddress(how);
}

// The chosen question stays for as long as its popup does.
function goTo(second, how) {
  const next = placeAt(place.game, second);
  go(next.popup === place.question?.popup ? { ...next, question: place.question } : next, how);
}

function goToPopup(at) {
  const { game } = place;
  if (game.popups[at]) go(placeAt(game, closesAt(game.popups[at]), at));
}

function goToQuestion(question, how) {
  pause();
  go(placeOf(question), how);
}

const previousPopup = () => {
  const popup = place.game.popups[place.popup];
  return popup && closesAt(popup) < place.second ? place.popup : place.popup - 1;
};

// In order of game and time, going round at the end.
function goToMistake(direction) {
  const { game, second, question } = place;
  const wanted = ofInterest();
  const fromChosen = question && (isMistake(question) || question.second === second);
  const order = (one) =>
    DATA.games.indexOf(one.game) - picker.selectedIndex ||
    (fromChosen ? game.questions.indexOf(one) - game.questions.indexOf(question) : one.second - second || direction);
  const mistakes = QUESTIONS.filter((one) => isMistake(one) && wanted(one));
  if (direction < 0) mistakes.reverse();
  const found = mistakes.find((one) => direction * order(one) > 0) ?? mistakes[0];
  if (found) goToQuestion(found, found.game === game || keyHeld ? undefined : "push");
}

function reveal() {
  byId("viewer").scrollIntoView();
  slider.focus({ preventScroll: true });
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (timer) {
    pause();
    return writeAddress("replace");
  }
  if (place.second >= slider.max) goTo(0);
  timer = setInterval(() => (place.second < slider.max ? goTo(place.second + 1, "soon") : pause()), MILLISECONDS_A_STEP);
  byId("play").textContent = "Pause";
}

const KEYS = {
  ArrowLeft: () => goTo(place.second - 1),
  ArrowRight: () => goTo(place.second + 1),
  Home: () => goTo(0),
  End: () => goTo(lastSecond(place.game)),
  PageUp: () => goToPopup(previousPopup()),
  PageDown: () => goToPopup(place.popup + 1),
  m: () => goToMistake(1),
  M: () => goToMistake(-1),
  " ": playOrPause,
};

// The keys that a control has its own use for.
function isTaken({ key, target }) {
  if (target.matches("select")) return true;
  if (target.matches("input")) return ["ArrowLeft", "ArrowRight", "Home", "End"].includes(key);
  if (target.matches("#chat")) return ["PageUp", "PageDown", " "].includes(key);
  if (target.matches(".plan")) return key.startsWith("Arrow") && target.scrollWidth > target.clientWidth;
  return key === " " && target.matches("button");
}

byId("viewer").onkeydown = (event) => {
  keyHeld = event.repeat;
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey || isTaken(event)) return;
  event.preventDefault();
  KEYS[event.key]();
};
addEventListener("keyup", () => (keyHeld = false));
byId("marks").onclick = () => slider.focus({ preventScroll: true });
slider.oninput = () => goTo(Number(slider.value), "soon");
stripSlider.oninput = () => go(placeAt(place.game, Number(stripSlider.value), place.question?.popup, place.question), "soon");
slider.onchange = stripSlider.onchange = () => go(place);
picker.onchange = () => go(openingOf(DATA.games[picker.selectedIndex]), keyHeld ? "soon" : "push");
byId("previous").onclick = KEYS.PageUp;
byId("next").onclick = KEYS.PageDown;
byId("play").onclick = playOrPause;
byId("mistake")?.addEventListener("click", KEYS.m);
filters.onchange = () => {
  writeAddress("replace");
  filterQuestions();
  drawMarks();
};
byId("models").onchange = ({ target }) => {
  if (!tickedModels().length) target.checked = true;
  chooseModels();
  show(place);
  filters.onchange();
};
// Moving about the page leaves the address with the viewer.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    const section = document.querySelector(link.hash);
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  };
}
addEventListener("popstate", readAddress);

picker.append(...DATA.games.map((one) => new Option(`${one.name} (${clock(one.seconds)})`)));
readAddress();

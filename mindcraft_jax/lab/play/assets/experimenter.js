// The experimenter's page: the lists of pairs, people and games, and what their buttons do.

import { Connection } from "./connection.js";
import { showGame } from "./game.js";
import { byId, clock, fill, make, notify, percent, row } from "./page.js";

const PAUSES = { disk: "paused: the disk cannot be written", experimenter: "paused by you", absence: "paused: a player is away", questions: "paused for questions", machine: "paused: the partner has failed" };

const connection = new Connection(show, watch);

/** The address holds the chosen pair and game, so the choice outlasts a reconnection and a reload. */
function choice() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return ["pair", "game"].map((name) => Number(fields.get(name)) || null);
}

function choose(pair, game) {
  history.replaceState(null, "", `#${new URLSearchParams({ pair, ...(game && { game }) })}`);
  watch();
}

function watch() {
  const [pair, game] = choice();
  if (connection.screen.pairs?.[pair - 1]) connection.send({ type: "watch", pair, game });
}

function show(changes) {
  const { screen, status, trouble } = connection;
  byId("alert").textContent = status === "open" ? errorOf(screen) : (trouble ?? "No connection to the server. Trying again…");
  if (!screen.pairs) return;
  document.querySelector("main").hidden = false;
  document.querySelector("main").inert = status !== "open";
  if (!location.pathname.endsWith(screen.token)) {
    history.replaceState(null, "", screen.token + location.hash);
    notify("Your link is new, and is in the address bar. The old one is dead.");
  }
  if (changes.pairs?.length && !choice()[0]) choose(1);
  if (changes.pairs && choice()[0] !== screen.watching[0]) watch();
  showRecruiting(screen);
  showPairs(screen);
  showChosen(screen, changes);
  showPeople(screen);
  showGames(screen);
  // A withdrawal leaves work for the experimenter, so its note must not appear out of sight.
  if (changes.withdrawals && !changes.opened) byId("withdrawals").scrollIntoView({ block: "center" });
  if (changes.reply?.refusal) notify(changes.reply.refusal);
}

function errorOf({ disk_error, file_error, machine_error }) {
  if (disk_error) return `Play is paused, because a journal cannot be written: ${disk_error}. It goes on by itself once that is mended.`;
  if (machine_error) return `The partner has failed, and the server keeps trying: ${machine_error}`;
  return file_error ? `A game's files could not be written or erased, and the server keeps trying: ${file_error}` : "";
}

const button = (name, value, text, more) => make("button", { name, value, ...more }, text);
const number = (value) => make("td", { className: "number" }, String(value));
const presence = ({ present }) => make("span", { className: present ? "here" : "away" }, present ? "here" : "away");
const statusOf = ({ status, ready }) => (status === "lobby" && ready ? "lobby, ready" : status);
const codeOf = ({ completion, reference }) => make("span", { className: "code", title: completion ?? "" }, completion ?? (reference && `reference ${reference}`));

function showRecruiting({ public_link, places_left, people }) {
  byId("recruiting").hidden = !public_link;
  const waiting = people.filter(({ status, present }) => status === "waiting" && present).length;
  byId("places").textContent = `Places left: ${places_left}. In the waiting room: ${waiting}.`;
  byId("public-link").value = public_link ?? "";
  const unpaid = people.filter(({ lacks_id }) => lacks_id).map(({ person }) => person);
  const advice = "If a recruiting site pays them, check that it fills in PROLIFIC_PID, workerId, participantId or id in the link.";
  byId("missing-ids").textContent = unpaid.length ? `No id to pay is stored for person ${unpaid.join(", ")}. ${advice}` : "";
}

function showPairs({ pairs, people, watching, games }) {
  const seat = (holder) => {
    const person = people[holder - 1];
    if (!person) return connection.screen.machine;
    const copy = person.link && person.status === "consent" && button("copy", person.link, "Copy link");
    return make("div", { className: "occupant" }, `Person ${holder}`, presence(person), make("span", { className: "faint" }, statusOf(person)), copy);
  };
  const state = ({ pause, games }) => (pause ? make("b", { className: "paused" }, PAUSES[pause]) : games.at(-1)?.outcome === null ? "running" : "");
  const release = ({ number, seats }) => (seats.some((holder) => people[holder - 1]?.releasable) ? button("release_pair", number, "Release") : "");
  const line = (pair) =>
    row(button("watch", pair.number, `Pair ${pair.number}`, { ariaPressed: String(pair.number === watching[0]) }), ...pair.seats.map(seat), `${pair.finished} of ${games}`, state(pair), release(pair));
  fill(byId("pairs"), ...pairs.map(line));
}

function showChosen(screen, changes) {
  const { watching: [pair], game, outcome, second, held, goal_made, unanswered, pairs } = screen;
  const pause = pairs[pair - 1]?.pause;
  byId("live-title").textContent = pair ? `Pair ${pair}${game ? `, game ${game}` : ""}${screen.plan ? `, ${clock(second)}` : ""}` : "No pair is chosen";
  const running = goal_made ? "the goal is made" : pause === "questions" ? `paused for the answers of player ${unanswered?.join(" and ")}` : (PAUSES[pause] ?? "running");
  byId("live-status").textContent = !pair ? "" : game ? (outcome ?? running) : "no game has begun";
  for (const id of ["hold", "abandon"]) Object.assign(byId(id), { hidden: !game || Boolean(outcome), value: `${pair} ${game} ${Number(!held)}` });
  byId("hold").textContent = `${held ? "Resume" : "Pause"} pair ${pair}`;
  showGame(screen, changes);
}

function showPeople({ people, pairs, withdrawals }) {
  const line = (person) => {
    const pause = person.status === "game" && pairs[person.pair - 1].pause;
    return row(
      `Person ${person.person}`,
      person.recruiter_id ?? "",
      person.pair ? `Pair ${person.pair}, player ${person.player}` : "",
      make("div", { className: "occupant" }, presence(person), statusOf(person), pause && make("b", { className: "paused" }, PAUSES[pause])),
      codeOf(person),
      person.consented_at?.replace("T", " ").replace(/:..Z/, " UTC") ?? "not given",
      number(Math.round(person.minutes)),
      number(person.games_finished),
      make(
        "div",
        { className: "actions" },
        person.link && button("copy", person.link, "Copy link"),
        person.releasable && button("release", person.person, "Release"),
        person.replaceable && button("replace", person.person, "New link"),
        person.status !== "withdrawn" && person.consented_at && button("withdraw", person.person, "Withdraw", { className: "danger" }),
      ),
    );
  };
  fill(byId("people"), ...people.map(line));
  fill(byId("withdrawals"), ...withdrawals.map((text) => make("li", {}, text)));
  for (const name of ["people", "payments"]) byId(`${name}-csv`).href = `${location.pathname}/${name}.csv`;
}

function showGames({ pairs }) {
  const sharing = (disparate) => (disparate ? "disparate" : "shared");
  const outcomeOf = ({ pause }, { outcome, exported }) => {
    if (!outcome) return pause ? make("b", { className: "paused" }, PAUSES[pause]) : "running";
    return outcome === "withdrawn" ? "erased" : `${outcome}, ${exported ? "saved" : "saving…"}`;
  };
  const figures = ({ seconds, lines, popups, agreed }) => [clock(seconds), lines, popups, ...agreed.map((count) => percent(count / popups))].map(number);
  const line = (pair, game, at) =>
    row(
      button("watch", `${pair.number} ${at + 1}`, `Pair ${pair.number}, game ${at + 1}`, { title: game.name }),
      sharing(game.disparate_knowledge),
      sharing(game.disparate_skills),
      outcomeOf(pair, game),
      ...(game.outcome === "withdrawn" ? [make("td", { colSpan: 6 })] : figures(game)),
    );
  fill(byId("games"), ...pairs.flatMap((pair) => pair.games.map((game, at) => line(pair, game, at))));
  const finished = pairs.flatMap((pair) => pair.games).filter((game) => game.outcome === "finished");
  const total = (of) => finished.reduce((sum, game) => sum + of(game), 0);
  const all = Object.fromEntries(["seconds", "lines", "popups"].map((key) => [key, total((game) => game[key])]));
  const agreed = [0, 1, 2].map((kind) => total((game) => game.agreed[kind]));
  fill(byId("all-games"), row(make("td", { colSpan: 4 }, `All finished games (${finished.length})`), ...figures({ ...all, agreed })));
}

/** The message is fixed before the question is put. Unlike `confirm`, the dialog leaves the socket running. */
function confirmThen(message, title, consequences, verb) {
  [byId("question").textContent, byId("consequences").textContent, byId("confirm").textContent] = [title, consequences, verb];
  byId("confirm").onclick = () => {
    byId("dialog").close();
    if (connection.status === "open") connection.send(message);
    else notify("There is no connection to the server, so nothing was done.");
  };
  byId("dialog").showModal();
}

function describe(number) {
  const { recruiter_id, pair, player } = connection.screen.people[number - 1];
  const details = [pair && `pair ${pair}, player ${player}`, recruiter_id].filter(Boolean).join("; ");
  return `person ${number}${details && ` (${details})`}`;
}

const RELEASE = "Their part ends for good, with the released code. A game in progress is abandoned.";
const ACTIONS = {
  watch(pair, game) {
    choose(pair, game);
    if (game) byId("chosen").scrollIntoView();
  },
  add_pair() {
    connection.send({ type: "add_pair", pair: connection.screen.pairs.length + 1 });
    notify(`Pair ${connection.screen.pairs.length + 1} is added at the end of the list.`);
  },
  hold: (pair, game, paused) => connection.send({ type: "hold", pair, game, paused: Boolean(paused) }),
  abandon: (pair, game) =>
    confirmThen({ type: "abandon", pair, game }, `Abandon game ${game} of pair ${pair}?`, "It is kept out of the dataset, and the pair get a new one.", "Abandon the game"),
  release: (person) => confirmThen({ type: "release", person }, `Release ${describe(person)}?`, `${RELEASE} Their partner is released too.`, "Release"),
  release_pair: (pair) => confirmThen({ type: "release", pair }, `Release pair ${pair}?`, RELEASE, "Release"),
  replace: (person) =>
    confirmThen(
      { type: "replace", person },
      `Give the seat of ${describe(person)} a new link?`,
      "Their part ends, with the released code. Whoever opens the new one is asked for consent, and counts as a new person. A game in progress is abandoned.",
      "Make a new link",
    ),
  withdraw: (person) =>
    confirmThen(
      { type: "withdraw", person },
      `Withdraw ${describe(person)}?`,
      "Every game that they played is erased from the study's files, and their partner is released. Their row in payments.csv stays, so that you can pay them. This cannot be undone.",
      "Withdraw and erase",
    ),
  relink: () => confirmThen({ type: "relink" }, "Replace your own link?", "The old one stops working in every other tab. This tab moves to the new one.", "Make a new link"),
  cancel: () => byId("dialog").close(),
};

async function copy(link) {
  try {
    await navigator.clipboard.writeText(link);
    notify("The link is copied.");
  } catch {
    prompt("Copy this link:", link); // Without TLS, a page may not use the clipboard.
  }
}

addEventListener("click", ({ target: { name, value }, detail }) => {
  if (detail > 1) return; // A double click acts once.
  if (name === "copy") copy(value);
  else ACTIONS[name]?.(...value.split(" ").map(Number));
});
addEventListener("hashchange", watch);
addEventListener("resize", () => show({}));

// A volunteer's page. The server decides everything; this shows its screen and sends it keys, lines and answers.

import { named } from "./blocks.js";
import { Chat } from "./chat.js";
import { Connection } from "./connection.js";
import { glow, listenForMoves } from "./controls.js";
import { byId, clock, fill, inWords, make, notify } from "./page.js";
import { Questions } from "./questions.js";
import { recipeGraph } from "./recipes.js";
import { Eyes } from "./room.js";
import { forget } from "./unsent.js";

const SHEETS = { returning: "consent", practice: "game", waiting: "lobby" };
const PAUSES = {
  absence: "Paused: your partner is not connected. The game goes on when they are back.",
  machine: "Paused: your partner's program is not responding. The game goes on when it does.",
  experimenter: "Paused by the experimenter.",
  questions: "Thank you. Waiting for your partner's answers…",
};
const ENDINGS = {
  finished: "Thank you for playing!",
  "no partner": "No partner arrived in time, so you are free to go. Thank you for waiting.",
  "partner left": "Your partner has left, so you are free to go. Thank you for taking part.",
  left: "The study waited for you as long as it could, and your games have ended.",
};

const eyes = new Eyes(byId("view"), "your partner");
const connection = new Connection(show);
const chat = new Chat(connection);
const questions = new Questions(connection);
listenForMoves(connection);

function show(changes) {
  const { screen, status } = connection;
  const { stage } = screen;
  // The address with the recruiter's id leaves the browser's history too.
  if (changes.stage === "joined") return location.replace(`../play/${screen.token}`);
  const visible = status === "taken" || status === "retired" ? status : (SHEETS[stage] ?? stage);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== visible;
  document.body.dataset.stage = stage ?? "";
  byId("alert").textContent = alertOf(connection);
  showHeader(screen, visible === "game");
  if (status === "retired") {
    byId("leftovers").hidden = true;
    return forget();
  }
  if (visible === "consent") showConsent(screen);
  if (visible === "lobby") showLobby(screen);
  if (visible === "ended") showEnding(screen);
  if (visible === "game") showRoom(screen, changes);
  if (stage === "practice") showPractice(screen.hint);
  else glow(null);
  chat.show(screen);
  if (status !== "taken") questions.show(screen);
  if (changes.reply?.refusal) notify(changes.reply.refusal, visible === "game" ? "notice" : "alert");
}

function alertOf({ status, trouble, screen }) {
  if (status === "connecting") return trouble ?? `Connecting again… ${screen.stage === "game" ? "The game is paused, and nothing" : "Nothing"} is lost.`;
  return screen.pause === "disk" ? "Paused: the server cannot save to its disk. Please tell the experimenter. Nothing is lost." : "";
}

function showHeader({ stage, finished, games, plan, second, person }, playing) {
  byId("progress").textContent = (playing && { practice: "Practice", game: `Game ${finished + 1} of ${games}` }[stage]) || "";
  // Someone who waits in another tab sees that they are needed.
  document.title = { game: "▶ Playing: MindCraft", lobby: "▶ Get ready: MindCraft" }[stage] ?? "MindCraft";
  fill(byId("goal"), playing && "Goal: ", playing && named(plan[0].material));
  byId("clock").textContent = playing && stage === "game" ? clock(second) : person ? `Participant ${person}` : "";
}

function showConsent({ stage, consent }) {
  byId("consent-text").textContent = consent;
  byId("used").hidden = stage !== "returning";
  byId("agree").textContent = stage === "returning" ? "It was me, and I agree to take part" : "I agree to take part";
}

const release = (minutes) => (minutes ? ` If this takes more than ${minutes} more minute${minutes > 1 ? "s" : ""}, you will be released with your completion code.` : "");

function resultOf({ last, finished, games }) {
  if (!last) return [];
  if (last.outcome === "finished") return [make("h2", {}, "Together you made ", named(last.goal), "!"), make("p", {}, `That was game ${finished} of ${games}.`)];
  const title = { "out of time": "Time ran out", "gave up": "Your partner could not go on" }[last.outcome];
  return [make("h2", {}, title ?? "The experimenter ended that game"), make("p", {}, "A new game takes its place.")];
}

function showLobby(screen) {
  const { stage, last, finished, ready, partner_present, partner_ready, minutes_left } = screen;
  const waiting = stage === "waiting";
  fill(byId("result"), ...resultOf(screen));
  byId("rules").hidden = Boolean(last);
  Object.assign(byId("ready"), { hidden: waiting, disabled: Boolean(ready), textContent: ready ? "You are ready" : `I am ready for game ${finished + 1}` });
  const partner = !partner_present ? "is not here yet" : partner_ready ? "is ready" : "is here, but not ready yet";
  const state = waiting ? "Looking for a partner for you. Please keep this page open." : `Your partner ${partner}. The game starts when you both are ready.`;
  byId("partner-status").textContent = state + release(minutes_left);
}

function showEnding(screen) {
  const { ending, completion, person } = screen;
  const isAddress = /^https?:\/\//.test(completion);
  fill(byId("last-result"), ...(ending === "finished" && screen.last?.outcome === "finished" ? resultOf(screen) : []));
  byId("thanks").textContent = ENDINGS[ending];
  if (isAddress) fill(byId("completion"), make("a", { href: completion }, "Go back to the recruiting site, to complete the study"));
  else fill(byId("completion"), "Your completion code is ", make("code", {}, completion));
  byId("own-number").textContent = `To have your games erased, tell the researchers that you were participant ${person}.`;
}

function showRoom({ scene, plan, tools, pause, goal_made, questions, minutes_left }, changes) {
  if (changes.plan || changes.tools) {
    const toolNote = ({ tool }) =>
      tools.includes(tool) ? [{ text: `✓ ${inWords(tool)}`, style: "can" }] : [{ text: `✗ ${inWords(tool)}`, style: "cannot" }];
    byId("plan").replaceChildren(recipeGraph(plan, toolNote));
    byId("tools").textContent = tools.map(inWords).join(", ");
    showMoreRecipes();
  }
  if (changes.scene) eyes.show(scene, { jump: Boolean(changes.plan) });
  byId("use").textContent = scene.me.holding ? "Put down" : "Take";
  const paused = !questions && PAUSES[pause] ? PAUSES[pause] + (pause !== "experimenter" ? release(minutes_left) : "") : "";
  byId("banner").textContent = goal_made ? `Goal reached: ${inWords(plan[0].material)}!` : paused;
  byId("banner").className = goal_made ? "won" : "";
}

/** A tablet draws no scroll bar, so the page says when recipes are out of sight. */
function showMoreRecipes() {
  const frame = byId("plan").getBoundingClientRect();
  const cards = [...byId("plan").querySelectorAll(".card .body")].map((card) => card.getBoundingClientRect());
  const below = cards.filter(({ bottom }) => bottom > frame.bottom + 2).length;
  const above = cards.filter(({ top }) => top < frame.top - 2).length;
  Object.assign(byId("more"), { hidden: !below && !above, value: below ? 1 : -1, textContent: below ? `${below} more below ▼` : `${above} more above ▲` });
}

function showPractice({ text, move }) {
  byId("hint").textContent = text;
  byId("guide").hidden = !move;
  Object.assign(byId("practised"), { textContent: move ? "Skip the practice" : "Continue", className: move ? "" : "main" });
  glow(move === "take" || move === "place" ? "use" : move);
}

new ResizeObserver(showMoreRecipes).observe(byId("plan"));
byId("plan").onscroll = showMoreRecipes;
byId("more").onclick = ({ target }) => {
  byId("plan").scrollBy(0, 0.8 * target.value * byId("plan").clientHeight);
  target.blur();
};
// A button that kept the focus would take the space bar from the game.
byId("phrases").ontoggle = () => byId("help").blur();
byId("agree").onclick = () => connection.send({ type: "consent" });
byId("practised").onclick = () => connection.send({ type: "practised" });
byId("ready").onclick = () => connection.send({ type: "ready" });
byId("take-back").onclick = () => location.reload();

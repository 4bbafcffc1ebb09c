// A volunteer's page. The server decides everything; this shows its screen and sends it keys, lines and answers.

import { named } from "./blocks.js";
import { Chat } from "./chat.js";
import { Connection, setAddress } from "./connection.js";
import { glow, listenForKeys } from "./controls.js";
import { byId, clock, fill, inWords, make, notify } from "./page.js";
import { Questions } from "./questions.js";
import { recipeGraph } from "./recipes.js";
import { RoomView } from "./room.js";
import { forget } from "./unsent.js";

const SHEETS = { returning: "consent", practice: "game", waiting: "lobby" };
const PAUSES = {
  absence: "Paused: your partner is not connected. The game goes on when they are back.",
  machine: "Paused: your partner's program has failed. The game goes on if it recovers.",
  experimenter: "Paused by the experimenter.",
  questions: "Thank you. Waiting for your partner's answers…",
};
const ENDINGS = {
  finished: "Thank you for playing!",
  "no partner": "No partner arrived in time, so you are free to go. Thank you for waiting.",
  "partner left": "Your partner is no longer taking part, so you are free to go. Thank you for your time.",
  "partner failed": "Your partner's program could not go on, so you are free to go. That is not your fault. Thank you for your time.",
  interrupted: "The study was interrupted, so you are free to go. That is not your fault. Thank you for your time.",
  released: "The experimenter has released you, so you are free to go. Thank you for your time.",
  replaced: "The experimenter has given your seat to someone else, so you are free to go. Thank you for your time.",
  withdrawn: "You have been withdrawn from the study. Thank you for your time.",
  left: "You were away for longer than the study could wait, so your part has ended.",
  "timed out": "The study waited for you to respond for as long as it could, so your part has ended.",
};

const eyes = new RoomView(byId("view"), "your partner");
let wasReady = false;
// A server that has restarted has forgotten who was ready, and must not take them for idle.
const connection = new Connection(show, () => wasReady && connection.send({ type: "ready" }));
const chat = new Chat(connection);
const questions = new Questions(connection);
listenForKeys(connection);

function show(changes) {
  const { screen, status } = connection;
  const { stage } = screen;
  wasReady = Boolean(screen.ready);
  if (changes.stage === "joined") {
    setAddress(`../play/${screen.token}${location.search}`);
    return location.reload();
  }
  // The server now has the recruiter's id, so it leaves the browser's history.
  if (changes.stage && screen.person && stage !== "consent") setAddress(location.pathname);
  if (stage === "retired" || screen.status === "withdrawn") forget();
  const visible = status === "taken" ? status : (SHEETS[stage] ?? stage);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== visible;
  document.body.dataset.stage = stage ?? "";
  byId("alert").textContent = alertOf(connection);
  showHeader(screen, visible === "game");
  byId("countdown").textContent = status === "open" ? countdownOf(screen) : "";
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

function countdownOf({ countdown, stage }) {
  if (!countdown) return "";
  const time = clock(countdown.seconds);
  if (!countdown.is_own) return `If you are still waiting in ${time}, you will be released with your code.`;
  if (stage === "consent") return `A partner is waiting, so this link works for another ${time}.`;
  const task = { practice: "finish or skip the practice", lobby: "press the Ready button", game: "answer the questions" }[stage];
  return `Please ${task} within ${time}, or your part in the study ends.`;
}

function resultOf({ last, finished, games }) {
  if (!last) return [];
  if (last.outcome === "finished") return [make("h2", {}, "Together you made ", named(last.goal), "!"), make("p", {}, `That was game ${finished} of ${games}.`)];
  return [make("h2", {}, last.outcome === "out of time" ? "Time ran out" : "That game was stopped"), make("p", {}, "It does not count towards your games.")];
}

function showLobby(screen) {
  const { stage, last, finished, games, ready, partner_present, partner_ready, partner_is_new } = screen;
  const waiting = stage === "waiting";
  fill(byId("result"), ...resultOf(screen));
  byId("rules").hidden = Boolean(last);
  byId("new-partner").hidden = !partner_is_new;
  Object.assign(byId("ready"), { hidden: waiting || finished >= games, disabled: Boolean(ready), textContent: ready ? "You are ready" : `I am ready for game ${finished + 1}` });
  const partner = !partner_present ? "is not here yet" : partner_ready ? "is ready" : "is here, but not ready yet";
  byId("partner-status").textContent = waiting ? "Looking for a partner for you. Please keep this page open." : `Your partner ${partner}. The game starts when you both are ready.`;
}

function codeOf({ completion, reference }) {
  if (reference) return ["Your reference is ", make("code", {}, reference), " A recruiting site will not accept it. Quote it to the researchers, to ask about payment or credit."];
  if (!completion) return [];
  if (/^https?:\/\//.test(completion)) return [make("a", { href: completion }, "Go back to the recruiting site, to complete the study")];
  return ["Your completion code is ", make("code", {}, completion)];
}

function showEnding(screen) {
  const { status, ending, person } = screen;
  fill(byId("last-result"), ...(ending === "finished" && screen.last?.outcome === "finished" ? resultOf(screen) : []));
  byId("thanks").textContent = ENDINGS[status];
  fill(byId("completion"), ...codeOf(screen));
  const erasure = status === "withdrawn" ? "Your games are erased." : "To have your games erased, tell the researchers that number.";
  byId("own-number").textContent = `Your status is “${status}”, and you were participant ${person}. ${erasure}`;
}

function showRoom({ scene, plan, tools, pause, goal_made, questions, thinking }, changes) {
  if (changes.plan || changes.tools) {
    const toolNote = ({ tool }) =>
      tools.includes(tool) ? [{ text: `✓ ${inWords(tool)}`, style: "can" }] : [{ text: `✗ ${inWords(tool)}`, style: "cannot" }];
    byId("plan").replaceChildren(recipeGraph(plan, toolNote));
    byId("tools").textContent = tools.map(inWords).join(", ");
    showMoreRecipes();
  }
  if (changes.scene) eyes.show(scene, { jump: Boolean(changes.plan) });
  byId("use").textContent = scene.me.holding ? "Put down" : "Take";
  byId("thinking").hidden = !thinking;
  const slow = pause === "questions" && thinking ? " Its program is still thinking, which can take a few minutes." : "";
  const paused = !questions && PAUSES[pause] ? PAUSES[pause] + slow : "";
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
byId("more").onclick = ({ target }) => byId("plan").scrollBy(0, 0.8 * target.value * byId("plan").clientHeight);
byId("agree").onclick = () => connection.send({ type: "consent" });
byId("practised").onclick = () => connection.send({ type: "practised" });
byId("ready").onclick = () => connection.send({ type: "ready" });
byId("take-back").onclick = () => location.reload();

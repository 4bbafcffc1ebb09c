// These scripts are joined into one module. Text from games enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("viewer-data").textContent);
const PLAYERS = [1, 2];
const MODELS = DATA.models.length;

// A question is one task at one place in one player's view. Its `guesses` are those of the chosen models.
for (const game of DATA.games) {
  for (const question of game.questions) {
    const { models } = DATA.tasks[question.task];
    question.game = game;
    question.allGuesses = question.guesses.map((guess, at) => ({ ...guess, model: models[at] }));
  }
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child));
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const plain = (name) => (/[a-z]/.test(name) ? name : name.toLowerCase()).replaceAll("_", " ").replace("<", " ← ");
const inWords = (answer) => [answer ?? []].flat().map(plain).join(", ") || "nothing";
const percent = (tenThousandths) => `${Math.round(tenThousandths / 100)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function clock(seconds) {
  const whole = Math.abs(seconds);
  return `${seconds < 0 ? "-" : ""}${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

const isMistake = (question) => question.answer !== null && question.guesses.some((guess) => !guess.right);
const cardOf = (question) => question.game.popups[question.popup]?.kinds[question.kind];
const wording = (kind, about, material) => `${DATA.kinds[kind][about].replace("{}", plain(material ?? ""))}?`;

// The lines that a model had been given when it answered, or null if that is not known.
function linesSeen(question, { given, protocol }) {
  const kept = (line) => given.chat && line.second <= question.second && (line.paper || protocol !== "paper");
  return given && question.game.chat.filter(kept);
}

// Each traced answer, with its percentage at every second.
const tracesOf = (guess) =>
  (guess.traces ?? []).map(([answer, packed]) => [answer, Uint8Array.from(atob(packed), (byte) => byte.charCodeAt(0))]);

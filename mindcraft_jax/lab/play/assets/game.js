// One game on the experimenter's page: both views, the whole plan, the chat, the answers and a model's beliefs.

import { named } from "./blocks.js";
import { byId, clock, fill, inWords, make, percent, row, showChat } from "./page.js";
import { recipeGraph } from "./recipes.js";
import { drawFromAbove, RoomView } from "./room.js";

const BELIEFS = { status: "Has made", knowledge: "Knows how", task: "Is making" };

const eyes = [new RoomView(byId("view1"), "player 2"), new RoomView(byId("view2"), "player 1")];

export function showGame(screen, changes) {
  const { plan, tools, scenes, chat, popups } = screen;
  byId("live").hidden = !plan;
  if (!plan) return;
  if (changes.plan || changes.tools) {
    const who = (players) => (players.length > 1 ? "both" : `player ${players[0]}`);
    const notes = ({ tool, hidden_from }) => [
      { text: `lifted by ${who([1, 2].filter((player) => tools[player - 1].includes(tool)))}`, style: "faint" },
      ...(hidden_from.length ? [{ text: `a gap for ${who(hidden_from)}`, style: "gap" }] : []),
    ];
    byId("plan").replaceChildren(recipeGraph(plan, notes));
  }
  scenes.forEach((scene, at) => {
    if (changes.scenes) eyes[at].show(scene, { jump: Boolean(changes.plan) });
    byId(`caption${at + 1}`).textContent = `Player ${at + 1}: ${tools[at].map(inWords).join(", ")}`;
  });
  drawFromAbove(byId("above"), screen.above, scenes.map((scene) => scene.me));
  showChat(chat.map((line) => ({ ...line, who: `Player ${line.player}, ${clock(line.second)}` })));
  fill(byId("answers"), ...popups.map(answerTable).reverse(), !popups.length && make("p", { className: "faint" }, "The first questions come at 1:15."));
  showBeliefs(screen);
}

function answerTable({ second, rows }) {
  const heads = [`At ${clock(second)}`, "Player 1", "Player 2"].map((text) => make("th", {}, text));
  const line = ({ about, text, answers }) =>
    row(`To player ${about}: ${text}`, ...answers.map((answer) => make("td", { className: answers[0] === answers[1] ? "agree" : "differ" }, inWords(answer))));
  return make("table", {}, row(...heads), ...rows.map(line));
}

function showBeliefs({ observing, outcome, beliefs, plan }) {
  byId("observer").hidden = !observing || Boolean(outcome);
  byId("observer-status").textContent = beliefs?.error ?? (beliefs ? `From the partner's seat, at ${clock(beliefs.second)}` : "Catching up…");
  const table = (chances, at) => {
    const kinds = Object.keys(BELIEFS).filter((kind) => chances[kind]);
    const bar = (chance) => make("div", { className: "chance" }, make("progress", { value: chance }), percent(chance));
    const heads = [`Player ${at + 1}`, ...kinds.map((kind) => BELIEFS[kind])].map((text) => make("th", {}, text));
    const rest = Object.values(chances.task ?? {}).reduce((left, chance) => left - chance, 1);
    return make(
      "table",
      {},
      row(...heads),
      ...plan.map(({ material }) => row(named(material), ...kinds.map((kind) => bar(chances[kind][material])))),
      chances.task && row("not sure, or anything else", ...kinds.map((kind) => (kind === "task" ? bar(Math.max(rest, 0)) : ""))),
    );
  };
  fill(byId("beliefs"), ...(beliefs?.players ?? []).map(table));
}

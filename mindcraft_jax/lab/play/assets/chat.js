// A volunteer's chat: the box, the lines on their way, and the partner's newest line.

import { randomKey } from "./connection.js";
import { LONGEST_LINE } from "./constants.js";
import { focusChat } from "./controls.js";
import { byId, fill, make, notify, showChat } from "./page.js";
import { keep, unsent } from "./unsent.js";

const PRACTICE = "practice";
const box = byId("line");
const excess = () => [...box.value.trim()].length - LONGEST_LINE;

export class Chat {
  #connection;
  #linesSeen;
  #shownGame = null;
  /** Lines typed in the practice never leave the page. */
  #practiceLines = [];

  constructor(connection) {
    this.#connection = connection;
    box.oninput = () => this.#keepDraft();
    byId("say").onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    setInterval(() => this.#sendOldest(), 1000);
  }

  show(screen) {
    const { stage, machine, scripted } = screen;
    const isPractice = stage === "practice";
    const { game, player, chat } = isPractice ? { game: PRACTICE, player: 1, chat: this.#practiceLines } : screen;
    const inGame = (isPractice || stage === "game") && this.#connection.status !== "taken";
    this.#showLeftovers(!inGame && stage !== "returning" && unsent.game !== PRACTICE);
    if (!inGame) return (this.#shownGame = null);
    if (game !== unsent.game) keep({ game, lines: [], draft: "" });
    if (game !== this.#shownGame) {
      [box.value, this.#shownGame, this.#linesSeen] = [unsent.draft, game, chat.length];
      this.#showLength();
      focusChat();
    }
    const echo = (line) => chat.find(({ key }) => key === line.key);
    if (unsent.lines.some((line) => echo(line) && echo(line).text !== line.text.normalize())) {
      notify("Your line was sent without its tabs or control characters.");
    }
    keep({ lines: unsent.lines.filter((line) => !echo(line)) });
    const lines = [...chat, ...unsent.lines.map(({ text }) => ({ player, text, waiting: true }))];
    showChat(lines.map((line) => ({ ...line, who: line.player !== player ? "Partner" : line.waiting ? "Not sent yet" : "You" })));
    byId("machine").textContent = machine && !isPractice ? `Your partner is ${machine}.` : "";
    byId("help").hidden = !scripted || isPractice;
    // A player's eyes are on the room, so the partner's newest line shows there too.
    const heard = chat.slice(this.#linesSeen).findLast((line) => line.player !== player);
    if (heard) notify(`Partner: ${heard.text}`, "heard");
    this.#linesSeen = chat.length;
  }

  #showLeftovers(shown) {
    const texts = shown ? [...unsent.lines.map(({ text }) => text), unsent.draft].filter((text) => text.trim()) : [];
    byId("leftovers").hidden = !texts.length;
    fill(byId("leftover-lines"), ...texts.map((text) => make("li", { dir: "auto" }, text)));
  }

  #keepDraft() {
    keep({ draft: box.value });
    this.#showLength();
  }

  #showLength() {
    byId("too-long").textContent = excess() > 0 ? `Too long by ${excess()}: a line has at most ${LONGEST_LINE} characters. Please shorten it.` : "";
  }

  #submit() {
    const text = box.value.trim();
    if (excess() > 0 || !/[^\s\p{Cc}\p{Cf}\p{Cs}]/u.test(text)) return;
    box.value = "";
    if (this.#shownGame === PRACTICE) this.#practiceLines.push({ player: 1, text });
    else keep({ lines: [...unsent.lines, { key: randomKey(), text }] });
    this.#keepDraft();
    this.#sendOldest();
    this.show(this.#connection.screen);
    byId("chat").scrollTop = byId("chat").scrollHeight;
  }

  /** One line at a time, so that they arrive in order. */
  #sendOldest() {
    const { stage, pause, game } = this.#connection.screen;
    const [line] = unsent.lines;
    if (line && stage === "game" && game === unsent.game && !pause) this.#connection.send({ type: "say", game, ...line });
  }
}

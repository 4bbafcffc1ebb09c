// The popup of three questions. Choices are kept until the server has them.

import { named } from "./blocks.js";
import { focusChat } from "./controls.js";
import { byId, inWords, make } from "./page.js";
import { keep, unsent } from "./unsent.js";

const form = byId("questions");

export class Questions {
  #connection;
  #shown = null;

  constructor(connection) {
    this.#connection = connection;
    form.onchange = () => this.#keep(false);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#keep(true);
      this.#send();
    };
    setInterval(() => this.#send(), 1000);
  }

  show({ questions, game, second }) {
    const popup = questions ? `${game} ${second}` : null;
    form.hidden = !popup;
    document.body.classList.toggle("asking", Boolean(popup));
    if (popup === this.#shown) return;
    this.#shown = popup;
    if (!popup) {
      keep({ popup: null });
      return focusChat();
    }
    // The focus stays where it is: a key that was meant for the game must not pick an answer.
    if (unsent.popup?.game !== game || unsent.popup.second !== second) keep({ popup: null });
    byId("question-list").replaceChildren(...questions.map(question));
    showButton();
  }

  #keep(submitted) {
    const { game, second, questions } = this.#connection.screen;
    const answers = questions.map((_, at) => new FormData(form).get(`question${at}`));
    keep({ popup: { game, second, answers, submitted } });
    showButton();
  }

  #send() {
    if (this.#shown && unsent.popup?.submitted) this.#connection.send({ type: "answer", ...unsent.popup });
  }
}

function showButton() {
  byId("answer").textContent = unsent.popup?.submitted ? "Sending your answers…" : "Send my answers";
}

function question({ text, material, answers }, at) {
  const [before, after] = text.split("{}");
  const choice = (value) =>
    make(
      "label",
      {},
      make("input", { type: "radio", name: `question${at}`, value, required: true, checked: unsent.popup?.answers[at] === value }),
      ["YES", "MAYBE", "NO", "NOT_SURE"].includes(value) ? inWords(value) : named(value),
    );
  return make("fieldset", {}, make("legend", {}, before, material && named(material), after), ...answers.map(choice));
}

// The keys and buttons that move a volunteer.

import { byId } from "./page.js";

/** By a key's place on the keyboard, whatever letter the layout gives it. */
const KEYS = {
  ArrowUp: "forward",
  ArrowDown: "back",
  ArrowLeft: "turn_left",
  ArrowRight: "turn_right",
  KeyW: "forward",
  KeyS: "back",
  KeyA: "left",
  KeyD: "right",
  Space: "use",
  KeyX: "discard",
};
const HELD_KEY_MS = 170;
/** Safari ends a composition before its last key arrives, and marks that key only by this code. */
const IME_KEY_CODE = 229;

export function glow(move) {
  for (const button of byId("controls").children) button.classList.toggle("glow", button.dataset.move === move);
}

export function listenForMoves(connection) {
  const box = byId("line");
  let lastMoveAt = 0;

  function move(name) {
    lastMoveAt = performance.now();
    byId("notice").textContent = "";
    connection.send({ type: "move", move: name });
  }

  addEventListener("keydown", (event) => {
    const { stage, questions } = connection.screen;
    if (event.target === box) {
      const composing = event.isComposing || event.keyCode === IME_KEY_CODE;
      if (event.key === "Escape" && !composing) box.blur();
      return;
    }
    if (byId("game").hidden || event.target.closest?.("#questions:not([hidden])") || event.ctrlKey || event.metaKey || event.altKey) return;
    const name = KEYS[event.code];
    if (name) {
      if (questions) return;
      event.preventDefault();
      const walking = name !== "use" && name !== "discard" && !name.startsWith("turn");
      if (!event.repeat || (walking && performance.now() - lastMoveAt > HELD_KEY_MS)) move(name);
    } else if (stage === "game" && event.key === "Enter" && event.target.tagName !== "BUTTON") {
      event.preventDefault();
      box.focus();
    } else if (stage === "game" && /^\p{L}$/u.test(event.key)) {
      box.focus(); // Someone has begun a line without Enter, and the rest of it must not move them.
    }
  });

  for (const button of byId("controls").children) {
    button.onclick = (event) => {
      box.blur(); // Safari does not move the focus to a button.
      move(button.dataset.move);
      if (event.detail) button.blur(); // or Enter would press it again
    };
  }

  // Where the browser tells, the buttons show the letters that this keyboard has in those places.
  navigator.keyboard?.getLayoutMap?.().then(
    (layout) => {
      for (const label of document.querySelectorAll("[data-key]")) label.textContent = (layout.get(label.dataset.key) ?? label.textContent).toUpperCase();
    },
    () => {},
  );
}

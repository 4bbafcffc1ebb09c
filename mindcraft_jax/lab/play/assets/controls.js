// The keyboard and the buttons. Whatever has the focus, a key that could be part of a sentence goes to the chat.

import { byId } from "./page.js";

const ARROWS = { ArrowUp: "forward", ArrowDown: "back", ArrowLeft: "turn_left", ArrowRight: "turn_right" };
const WITH_SHIFT = { ArrowLeft: "left", ArrowRight: "right" };
/** No sentence begins with these keys, so they are moves while the chat's box is empty. */
const BEFORE_TYPING = { " ": "use", Delete: "discard" };
const TEXT_KEYS = /^(.|Enter|Backspace|Delete|Dead|Process)$/u;
const HELD_KEY_MS = 170;
/** Safari ends a composition before its last key arrives, and marks that key only by this code. */
const IME_KEY_CODE = 229;

const box = byId("line");
const hasTouchScreen = matchMedia("(pointer: coarse)").matches;

export function glow(move) {
  for (const button of byId("controls").children) button.classList.toggle("glow", button.dataset.move === move);
}

/** An input method works only in a box that has the focus already. On a touch screen, the keyboard would cover the room. */
export function focusChat() {
  if (!hasTouchScreen) box.focus({ preventScroll: true });
  else if (document.activeElement !== box) document.activeElement.blur();
}

export function listenForKeys(connection) {
  let lastMoveAt = 0;
  let usesTab = false;

  function move(name) {
    lastMoveAt = performance.now();
    byId("notice").textContent = "";
    connection.send({ type: "move", move: name });
  }

  /** Someone who has reached a button or an answer with Tab needs these keys to use it. */
  function operatesControl({ key, target }) {
    if (!usesTab || target === box || target === document.body) return false;
    return key === " " || key === "Enter" || (key in ARROWS && target.type === "radio");
  }

  addEventListener("keydown", (event) => {
    const { key } = event;
    if (key === "Tab") usesTab = true;
    if (byId("game").hidden || event.isComposing || operatesControl(event)) return;
    // AltGr and a Mac's Option key type letters.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
    const name = (event.shiftKey && WITH_SHIFT[key]) || ARROWS[key] || (!box.value.trim() && BEFORE_TYPING[key]);
    if (name && !isShortcut && !event.altKey && event.keyCode !== IME_KEY_CODE) {
      event.preventDefault();
      const repeats = name !== "use" && name !== "discard" && !name.startsWith("turn");
      const isDue = !event.repeat || (repeats && performance.now() - lastMoveAt > HELD_KEY_MS);
      if (isDue && !connection.screen.questions) move(name);
    } else if (isShortcut ? key === "v" : TEXT_KEYS.test(key)) {
      box.focus();
    }
  });

  addEventListener("click", ({ detail }) => {
    if (!detail) return; // A key pressed the button.
    usesTab = false;
    // A label moves the focus to its input after the click. Selected text keeps it, to be copied.
    setTimeout(() => getSelection().isCollapsed && focusChat());
  });

  for (const button of byId("controls").children) {
    button.onclick = () => {
      if (hasTouchScreen) box.blur(); // Safari would leave the keyboard up.
      move(button.dataset.move);
    };
  }
}

// What a volunteer has typed or chosen and the server does not have yet. It outlasts a reload and a change of tab.

import { recall, remember } from "./connection.js";

const NAME = `unsent ${location.pathname}`;

export const unsent = {
  /** The game that `lines` and `draft` belong to. */
  game: null,
  /** Sent until the server shows them back, each as `{ key, text }`. */
  lines: [],
  /** What is in the chat's box. */
  draft: "",
  /** The open popup's choices, as `{ game, second, answers, submitted }`. */
  popup: null,
  ...recall(NAME),
};

export function keep(changes) {
  if (Object.entries(changes).every(([name, value]) => JSON.stringify(unsent[name]) === JSON.stringify(value))) return;
  remember(NAME, Object.assign(unsent, changes));
}

export function forget() {
  Object.assign(unsent, { lines: [], draft: "", popup: null });
  remember(NAME, null);
}

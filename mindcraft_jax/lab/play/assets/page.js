// Making elements, for both pages. Text only ever enters a page as text.

export const byId = (id) => document.getElementById(id);
export const inWords = (name) => name.toLowerCase().replaceAll("_", " ");
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
export const percent = (share) => (Number.isNaN(share) ? "–" : `${Math.round(100 * share)}%`);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const row = (...cells) => make("tr", {}, ...cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : make("td", {}, cell))));

/** Replaces only the nodes that differ, so that a click or a selection in progress survives, as does a screen reader's place. */
export function fill(parent, ...children) {
  const nodes = [...make("div", {}, ...children).childNodes];
  nodes.forEach((fresh, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) fill(old, ...fresh.childNodes);
    else old.replaceWith(fresh);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

const chat = byId("chat");
let following = true;
/** Keeps the newest line in sight, unless the reader has scrolled up. */
const follow = () => following && (chat.scrollTop = chat.scrollHeight);
chat.onscroll = () => (following = chat.scrollHeight - chat.scrollTop - chat.clientHeight < 40);
new ResizeObserver(follow).observe(chat);

export function showChat(lines) {
  const item = ({ who, player, text, waiting }) =>
    make(
      "li",
      { className: `player${player}${waiting ? " waiting" : ""}` },
      make("span", { className: "who" }, who),
      make("span", { className: "text", dir: "auto" }, text),
    );
  fill(chat, ...lines.map(item));
  follow();
}

const timers = {};

/** Shows the text for as long as it takes to read. */
export function notify(text, id = "notice") {
  byId(id).textContent = text;
  clearTimeout(timers[id]);
  timers[id] = setTimeout(() => (byId(id).textContent = ""), 2500 + 45 * text.length);
}

// The page's socket, and what the browser remembers between tabs and reloads.

import { SEAT_TAKEN } from "./constants.js";

const SILENCE_MS = 7000;
const RETRY_MS = 1000;
const FAILURES_BEFORE_ADVICE = 3;

export const randomKey = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** A browser may forbid storage. The page then works on, but forgets unsent lines on a reload. */
export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(name);
    else localStorage.setItem(name, JSON.stringify(value));
  } catch {
    // See `recall`.
  }
}

// Where storage is forbidden, the tab's history keeps the key through a reload.
const browser = recall("browser") ?? history.state?.browser ?? randomKey();
remember("browser", browser);

/** Changes the address without leaving the page, so that the browser's key is kept. */
export const setAddress = (address) => history.replaceState({ browser }, "", address);
setAddress(location.href);

/**
 * Opened again whenever it drops. `screen` gathers what the server has sent.
 * `status` is "connecting", "open", or "taken" once a newer tab has the seat.
 * While it is "connecting", `trouble` says what is wrong, if trying again will not be enough.
 */
export class Connection {
  screen = {};
  status = "connecting";
  trouble = null;
  #socket;
  #timer;
  #sent = 0;
  #failures = 0;
  #show;
  #greet;

  /** `show(changes)` is called for each message, and with none when the status changes. `greet()` follows each connection. */
  constructor(show, greet = () => {}) {
    [this.#show, this.#greet] = [show, greet];
    // A page kept for the Back button must not hold its seat.
    addEventListener("pagehide", () => this.status === "open" && this.#drop("connecting"));
    this.#open();
  }

  send(message) {
    if (this.status === "open") this.#socket.send(JSON.stringify({ ...message, number: ++this.#sent }));
  }

  #open() {
    const query = new URLSearchParams(location.search);
    query.set("browser", browser);
    query.set("opened", this.screen.opened ?? "");
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${location.pathname}/socket?${query}`);
    this.#socket = socket;
    socket.onmessage = ({ data }) => {
      this.#expectNews();
      // The answer comes from here and not from a timer, which a browser slows in a background tab.
      if (data === "{}") return socket.send("{}");
      const [changes, first] = [JSON.parse(data), this.status !== "open"];
      this.screen = { ...(first ? {} : this.screen), ...changes };
      [this.status, this.trouble, this.#failures] = ["open", null, 0];
      if (first) this.#greet();
      this.#show(changes);
    };
    socket.onclose = ({ code }) => this.#drop(code === SEAT_TAKEN ? "taken" : "connecting");
    this.#expectNews();
  }

  #expectNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#drop("connecting"), SILENCE_MS);
  }

  #drop(status) {
    clearTimeout(this.#timer);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.status = status;
    if (status === "connecting") this.#timer = setTimeout(() => this.#retry(), RETRY_MS);
    this.#show({});
  }

  async #retry() {
    const verdict = await fetch(`${location.pathname}/check`, { method: "POST", signal: AbortSignal.timeout(SILENCE_MS) })
      .then((response) => response.json())
      .catch(() => null);
    // Firefox waits longer after each socket that fails, so none is opened unless the server will take it.
    if (verdict?.refusal === null) {
      const blocked = ++this.#failures > FAILURES_BEFORE_ADVICE;
      if (blocked) this.trouble = "The server answers, but a proxy or a firewall on the way does not let WebSockets through.";
      return this.#open();
    }
    this.trouble = verdict?.refusal ?? null;
    this.#drop("connecting");
  }
}

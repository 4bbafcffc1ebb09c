// The room, drawn at the screen's own resolution: through a player's eyes, and from above.
// Lengths are in cells. x grows eastwards, y southwards and z upwards.

import { paintFlat } from "./blocks.js";
import { COLOURS, ROOM, TEXTURES } from "./constants.js";
import { inWords } from "./page.js";

const EYE_HEIGHT = 1.7;
const NEAREST = 0.05;
const WALL_HEIGHT = 3;
const GLIDE_MS = 130;
const AHEAD = { north: [0, -1], east: [1, 0], south: [0, 1], west: [-1, 0] };

const rgb = (colour, light = 1) => `rgb(${colour.map((part) => part * light)})`;
const onBench = (x, y) => ROOM.bench.some((cell) => cell[0] === x && cell[1] === y);
const cameraAt = ({ x, y, facing }) => ({ x, y, angle: (ROOM.facings.indexOf(facing) * Math.PI) / 2 });
const cells = Array.from({ length: ROOM.width * ROOM.depth }, (_, at) => [at % ROOM.width, Math.floor(at / ROOM.width)]);
const atWall = (x, y) => x === 0 || y === 0 || x === ROOM.width - 1 || y === ROOM.depth - 1;

function groundColour(x, y) {
  if (onBench(x, y)) return rgb([196, 150, 96], (x + y) % 2 ? 0.93 : 1);
  return rgb(COLOURS.floor[(x + y) % 2], atWall(x, y) ? 0.82 : (x + y) % 2 ? 1.12 : 1.16);
}

/** Sizes the canvas to its box, and returns a context that counts in CSS pixels. */
function prepared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.lineJoin = "round";
  return { context, width, height };
}

/** The boxes that a scene has, each standing on a cell, and the labels that name them. */
function boxesOf({ mines, stacks, partner, me }, partnerName) {
  const boxes = mines.flatMap(({ cell, mine, material }) => [
    { cell, bottom: 0, size: 1, height: 0.7, look: mine },
    { cell, bottom: 0.7, size: 0.7, look: material, label: `${inWords(material)} mine` },
  ]);
  for (const { cell, blocks } of stacks) {
    blocks.forEach((look, level) => boxes.push({ cell, bottom: 0.7 * level, size: 0.7, look, label: inWords(look) }));
  }
  if (partner) {
    const cell = [partner.x, partner.y];
    boxes.push({ cell, bottom: 0, size: 0.7, height: 1.1, look: `body ${partner.player}`, label: partnerName });
    boxes.push({ cell, bottom: 1.1, size: 0.5, look: "head", front: AHEAD[partner.facing] });
    if (partner.holding) {
      boxes.push({ cell, bottom: 1.6, size: 0.7, look: partner.holding, label: inWords(partner.holding) });
    }
  }
  return boxes.filter(({ cell }) => cell[0] !== me.x || cell[1] !== me.y);
}

/** A first-person view. It glides to each new pose, which keeps a turn easy to follow. */
export class RoomView {
  #canvas;
  #scene;
  #partnerName;
  #glide;
  #camera;
  #requested = false;
  #context;
  #width;
  #height;

  constructor(canvas, partnerName) {
    [this.#canvas, this.#partnerName] = [canvas, partnerName];
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  show(scene, { jump = false } = {}) {
    const to = cameraAt(scene.me);
    if (jump || !this.#scene || matchMedia("(prefers-reduced-motion: reduce)").matches) {
      [this.#camera, this.#glide] = [to, null];
    } else if (JSON.stringify(to) !== JSON.stringify(cameraAt(this.#scene.me))) {
      const from = this.#camera;
      to.angle += 2 * Math.PI * Math.round((from.angle - to.angle) / (2 * Math.PI));
      this.#glide = { from, to, began: performance.now(), leaving: this.#scene };
    }
    this.#scene = scene;
    this.#canvas.ariaLabel = `In view: ${this.#boxes().flatMap((box) => box.label ?? []).join(", ") || "nothing"}`;
    this.#request();
  }

  #request() {
    if (this.#requested) return;
    this.#requested = true;
    requestAnimationFrame(() => {
      this.#requested = false;
      this.#draw();
    });
  }

  /** During a glide, also what is passing out of view. */
  #boxes() {
    const boxes = boxesOf(this.#scene, this.#partnerName);
    if (!this.#glide) return boxes;
    const gone = boxesOf({ ...this.#glide.leaving, partner: null, me: this.#scene.me });
    const unseen = gone.filter(({ cell }) => !boxes.some((box) => String(box.cell) === String(cell)));
    return [...boxes, ...unseen.map((box) => ({ ...box, label: undefined }))];
  }

  #draw() {
    if (!this.#scene || !this.#canvas.clientWidth) return;
    if (this.#glide) {
      const { from, to, began } = this.#glide;
      const done = 1 - (1 - Math.min((performance.now() - began) / GLIDE_MS, 1)) ** 2;
      this.#camera = Object.fromEntries(Object.keys(to).map((key) => [key, from[key] + done * (to[key] - from[key])]));
      if (done < 1) this.#request();
      else this.#glide = null;
    }
    ({ context: this.#context, width: this.#width, height: this.#height } = prepared(this.#canvas));
    this.#drawRoom();
    const distance = ({ cell: [x, y] }) => Math.hypot(x - this.#camera.x, y - this.#camera.y);
    const boxes = this.#boxes().sort((one, other) => distance(other) - distance(one) || one.bottom - other.bottom);
    boxes.forEach((box) => this.#drawBox(box));
    const { me, target, stacks } = this.#scene;
    const freeSlot = !this.#glide && target && onBench(...target) && !stacks.some(({ cell }) => String(cell) === String(target));
    const labelled = [...(freeSlot ? [{ cell: target, bottom: 0, size: 0, label: "bench" }] : []), ...boxes.filter((box) => box.label).reverse()];
    this.#drawLabels(labelled, me.holding ? [this.#drawHand(me.holding)] : []);
  }

  #drawRoom() {
    const context = this.#context;
    context.fillStyle = "#dfe9f2";
    context.fillRect(0, 0, this.#width, this.#height);
    const tile = (x, y, half) => [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([a, b]) => [x + a * half, y + b * half, 0]);
    for (const [x, y] of cells) {
      this.#polygon(tile(x, y, 0.5), groundColour(x, y), groundColour(x, y));
      for (const [east, south] of Object.values(AHEAD)) {
        if (x + east >= 0 && x + east < ROOM.width && y + south >= 0 && y + south < ROOM.depth) continue;
        const corner = (side, z) => [x + (east + side * south) / 2, y + (south + side * east) / 2, z];
        const colour = rgb(COLOURS.wall[east ? 1 : 0], (x + y) % 2 ? 1.2 : 1.23);
        this.#polygon([corner(-1, 0), corner(1, 0), corner(1, WALL_HEIGHT), corner(-1, WALL_HEIGHT)], colour, colour);
      }
    }
    for (const [x, y] of ROOM.bench) this.#polygon(tile(x, y, 0.5), null, "#7a5630", 1.5);
    const { target, mines } = this.#scene;
    if (target && (onBench(...target) || mines.some(({ cell }) => String(cell) === String(target)))) {
      this.#polygon(tile(...target, onBench(...target) ? 0.47 : 0.58), "#ffffff40", "#fff", 4);
    }
  }

  #drawBox({ cell: [x, y], bottom, size, height = size, look, front }) {
    const [half, top] = [size / 2, bottom + height];
    for (const [east, south] of Object.values(AHEAD)) {
      if ((this.#camera.x - x) * east + (this.#camera.y - y) * south <= half) continue;
      const point = (across, down) => {
        const side = (2 * across - 1) * half;
        return [x + east * half + side * south, y + south * half - side * east, top - down * height];
      };
      this.#drawFace(point, String(front) === String([east, south]) ? "face" : look, east ? 0.16 : 0.04);
    }
    if (top < EYE_HEIGHT) this.#drawFace((across, down) => [x - half + across * size, y - half + down * size, top], look, 0);
  }

  /** `point(across, down)` places the face in the room. Each run of one colour is one shape. */
  #drawFace(point, look, shade) {
    const patch = (left, top, right, bottom) =>
      [[left, top], [right, top], [right, bottom], [left, bottom]].map(([across, down]) => point(across / 8, down / 8));
    const ground = TEXTURES[look][0][0];
    this.#polygon(patch(0, 0, 8, 8), ground);
    TEXTURES[look].forEach((colours, row) => {
      for (let start = 0, end = 1; start < 8; start = end++) {
        while (colours[end] === colours[start]) end++;
        if (colours[start] !== ground) this.#polygon(patch(start, row, end, row + 1), colours[start], colours[start], 0.6);
      }
    });
    this.#polygon(patch(0, 0, 8, 8), `rgb(0 0 0 / ${shade})`, "#00000070", 1.2);
  }

  /** Nearer labels keep their place, and farther ones move up to clear them and whatever else is `taken`. */
  #drawLabels(boxes, taken) {
    for (const { cell, bottom, size, height = size, label } of boxes) {
      const centre = this.#fromCamera([...cell, bottom + height / 2]);
      if (centre.ahead < 0.6) continue;
      const [x, y] = this.#projected({ ...centre, ahead: Math.max(centre.ahead - size / 2, 0.8) });
      const room = this.#labelBox(label, x, y);
      const overlaps = (other) =>
        Math.abs(other.x - room.x) < (other.width + room.width) / 2 && Math.abs(other.y - room.y) < (other.height + room.height) / 2;
      // A far block is small, so its name goes above it.
      if (centre.ahead > 3.5 && !label.startsWith(this.#partnerName)) room.y = this.#projected({ ...centre, z: bottom + height })[1] - room.height;
      const anchor = [x, y];
      while (taken.some(overlaps)) room.y -= 2;
      taken.push(room);
      this.#drawLabel(label, room, Math.abs(room.y - y) > 2 * room.height ? anchor : null);
    }
  }

  #labelBox(text, x, y) {
    const size = Math.max(11, Math.min(15, this.#width / 38));
    this.#context.font = `600 ${size}px system-ui, sans-serif`;
    const [width, height] = [this.#context.measureText(text).width + 12, size + 8];
    const within = (value, length, whole) => Math.max(length / 2 + 3, Math.min(value, whole - length / 2 - 3));
    return { x: within(x, width, this.#width), y: within(y, height, this.#height), width, height };
  }

  #drawLabel(text, { x, y, width, height }, anchor) {
    const context = this.#context;
    Object.assign(context, { fillStyle: "#141a24d8", strokeStyle: "#141a24d8", lineWidth: 1 });
    context.beginPath();
    if (anchor) {
      context.moveTo(x, y + height / 2);
      context.lineTo(...anchor);
      context.stroke();
      context.beginPath();
    }
    context.roundRect(x - width / 2, y - height / 2 + 1, width, height - 2, 5);
    context.fill();
    Object.assign(context, { fillStyle: "#fff", textAlign: "center", textBaseline: "middle" });
    context.fillText(text, x, y + 1);
  }

  /** Along the bottom edge, as in the videos. Gives the room that it takes. */
  #drawHand(material) {
    const [context, text] = [this.#context, `In your hand: ${inWords(material)}`];
    const label = this.#labelBox(text, 0, 0);
    const size = Math.round(1.4 * label.height);
    const [width, height] = [label.width + size + 12, size + 14];
    const [left, top] = [(this.#width - width) / 2, this.#height - height];
    context.fillStyle = "#141a24";
    context.beginPath();
    context.roundRect(left, top, width, height, [8, 8, 0, 0]);
    context.fill();
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 3 });
    context.strokeRect(left + 8, top + 7, size, size);
    paintFlat(context, material, left + 8, top + 7, size);
    this.#drawLabel(text, { ...label, x: left + size + 10 + label.width / 2, y: top + height / 2 });
    return { x: this.#width / 2, y: top + height / 2, width, height };
  }

  #fromCamera([x, y, z]) {
    const [east, south, { angle }] = [x - this.#camera.x, y - this.#camera.y, this.#camera];
    return { ahead: east * Math.sin(angle) - south * Math.cos(angle), right: east * Math.cos(angle) + south * Math.sin(angle), z };
  }

  /** The view is 90 degrees wide, as in the rules and the videos. */
  #projected({ ahead, right, z }) {
    const across = this.#width / 2;
    const down = Math.min(across, this.#height / 1.7);
    return [across * (1 + right / ahead), 0.28 * this.#height + (down * (EYE_HEIGHT - z)) / ahead];
  }

  /** Cuts off whatever lies behind the eye. */
  #polygon(corners, fill, outline, lineWidth = 1) {
    const [context, points] = [this.#context, corners.map((corner) => this.#fromCamera(corner))];
    if (points.every((point) => point.ahead < NEAREST)) return;
    context.beginPath();
    points.forEach((point, at) => {
      const next = points[(at + 1) % points.length];
      if (point.ahead >= NEAREST) context.lineTo(...this.#projected(point));
      if (point.ahead >= NEAREST !== next.ahead >= NEAREST) {
        const share = (NEAREST - point.ahead) / (next.ahead - point.ahead);
        const between = (key) => point[key] + share * (next[key] - point[key]);
        context.lineTo(...this.#projected({ ahead: NEAREST, right: between("right"), z: between("z") }));
      }
    });
    context.closePath();
    Object.assign(context, { fillStyle: fill, strokeStyle: outline, lineWidth });
    if (fill) context.fill();
    if (outline) context.stroke();
  }
}

/** The whole room, north up, for the experimenter. */
export function drawFromAbove(canvas, { mines, bench }, players) {
  const { context, width, height } = prepared(canvas);
  const size = Math.min(width / ROOM.width, height / ROOM.depth);
  context.clearRect(0, 0, width, height);
  context.translate((width - size * ROOM.width) / 2, (height - size * ROOM.depth) / 2);
  for (const [x, y] of cells) {
    context.fillStyle = groundColour(x, y);
    context.fillRect(x * size, y * size, size + 0.5, size + 0.5);
  }
  const block = (look, x, y, share) => {
    const [left, top] = [x, y].map((place) => (place + 0.5 - share / 2) * size);
    paintFlat(context, look, left, top, share * size);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1 });
    context.strokeRect(left, top, share * size, share * size);
  };
  for (const { cell, material } of mines) block(material, ...cell, 0.9);
  bench.forEach((stack, slot) => stack.forEach((look, level) => block(look, ROOM.bench[slot][0], ROOM.bench[slot][1] - 0.5 * level, 0.75)));
  for (const { x, y, facing, holding, player } of players) {
    const { angle } = cameraAt({ x, y, facing });
    const centre = [(x + 0.5) * size, (y + 0.5) * size];
    context.beginPath();
    context.arc(...centre, 0.42 * size, angle - Math.PI / 4, angle + (5 * Math.PI) / 4);
    context.lineTo(centre[0] + 0.7 * size * Math.sin(angle), centre[1] - 0.7 * size * Math.cos(angle));
    context.closePath();
    Object.assign(context, { fillStyle: TEXTURES[`body ${player}`][0][0], strokeStyle: "#141a24", lineWidth: 1.5 });
    context.fill();
    context.stroke();
    Object.assign(context, { fillStyle: "#141a24", textAlign: "center", textBaseline: "middle" });
    context.font = `700 ${0.55 * size}px system-ui, sans-serif`;
    context.fillText(player, centre[0], centre[1] + 1);
    if (holding) block(holding, x + 0.5, y + 0.35, 0.45);
  }
}

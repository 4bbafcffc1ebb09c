// A block's picture, outside the room.

import { TEXTURES } from "./constants.js";
import { inWords, make } from "./page.js";

const pictures = {};

export function pictureOf(look) {
  if (!pictures[look]) {
    const canvas = make("canvas", { width: 64, height: 64 });
    paintFlat(canvas.getContext("2d"), look, 0, 0, 64);
    pictures[look] = canvas.toDataURL();
  }
  return pictures[look];
}

export function paintFlat(context, look, left, top, size) {
  const texel = size / 8;
  TEXTURES[look].forEach((colours, row) =>
    colours.forEach((colour, column) => {
      context.fillStyle = colour;
      context.fillRect(left + column * texel, top + row * texel, size - column * texel, size - row * texel);
    }),
  );
}

const icon = (material) => make("img", { className: "icon", src: pictureOf(material), alt: "" });

/** A material is always named, never only coloured. */
export const named = (material) => make("span", { className: "named" }, icon(material), inWords(material));

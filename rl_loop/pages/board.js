// A Go board in an <svg>, for every page. One unit is the distance between two lines.
"use strict";

const BOARD_MARGIN = 1.15; // from the outer lines to the edge
const FINGER_PIXELS = 30; // Where lines are closer, a tap only aims, and a second one plays.
const CURSOR_STEPS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const STONE_COLOURS = { X: BLACK, O: WHITE };
const MARK_PATHS = {
  TR: "m0 -.28l.25 .43h-.5z",
  SQ: "m-.2 -.2h.4v.4h-.4z",
  MA: "m-.2 -.2l.4 .4m0 -.4l-.4 .4",
  CR: "m-.22 0a.22 .22 0 1 0 .44 0a.22 .22 0 1 0 -.44 0",
};

function starPoints(size) {
  const near = size < 13 ? 2 : 3;
  const [middle, far] = [(size - 1) / 2, size - 1 - near];
  const isOdd = size % 2 === 1;
  const lines = size < 8 ? [] : isOdd && size >= 15 ? [near, middle, far] : [near, far];
  const points = lines.flatMap((x) => lines.map((y) => [x, y]));
  return isOdd && size < 15 ? [...points, [middle, middle]] : points;
}

// Browsers round a central baseline to whole units, which here are whole points of the board.
const centredText = (attributes, text) => shape("text", { ...attributes, dy: "0.35em" }, text);

class Board {
  #svg;
  #options;
  #layers = { grid: shape("g"), position: shape("g"), pointer: shape("g") };
  #view = { size: 0 };
  #aim = null; // the action under the mouse, the finger or the keyboard's cursor
  #isTouch = false;

  // `onPoint(action)` is told of a click, and `onAim(action or null)` of where one would go.
  // Under `cursorNeedsShift`, plain arrow keys are left to the page.
  constructor(svg, options = {}) {
    this.#svg = svg;
    this.#options = options;
    svg.classList.add("board");
    svg.append(...Object.values(this.#layers));
    if (options.onPoint) this.#listen();
  }

  // A view has `size` and `stones` (X, O and dots), and may have:
  //   last      the last move's action
  //   better    the action that should have been played instead
  //   owners    for each point, from -1 (White's) to 1 (Black's)
  //   choices   [{action, label, detail}], the best first
  //   line      {colour, actions}, shown as numbered stones in place of the choices
  //   marks     [{action, kind, text}], where kind is an SGF property
  //   dead      actions
  //   ghost     the colour that a click would play
  //   illegal   has a key for each action that it may not
  show(view) {
    if (view.size !== this.#view.size) {
      this.#aim = null;
      this.#drawGrid(view.size);
    }
    this.#view = view;
    const overlay = view.line
      ? this.#line()
      : [...this.#owners(), ...this.#choices(), ...this.#better(), ...this.#marks()];
    this.#layers.position.replaceChildren(...this.#stones(), ...overlay);
    this.#drawPointer();
  }

  #drawGrid(size) {
    const [last, side] = [size - 1, size - 1 + 2 * BOARD_MARGIN];
    this.#svg.setAttribute("viewBox", `${-BOARD_MARGIN} ${-BOARD_MARGIN} ${side} ${side}`);
    const parts = [shape("rect", { class: "grid edge", width: last, height: last })];
    const style = { class: "coordinate", "font-size": Math.min(0.4, 0.14 + size / 60) };
    for (let line = 0; line < size; line++) {
      parts.push(shape("path", { class: "grid", d: `M0 ${line}H${last}M${line} 0V${last}` }));
      for (const outside of [-0.8, last + 0.8]) {
        parts.push(centredText({ ...style, x: line, y: outside }, COLUMNS[line]));
        parts.push(centredText({ ...style, x: outside, y: line }, size - line));
      }
    }
    const stars = starPoints(size).map(([cx, cy]) =>
      shape("circle", { class: "star", cx, cy, r: 0.05 + size / 300 }),
    );
    this.#layers.grid.replaceChildren(...parts, ...stars);
  }

  #stone(action, colour, kind) {
    const [cx, cy] = place(action, this.#view.size);
    return shape("circle", {
      class: `${kind} ${colour === BLACK ? "black" : "white"}`,
      cx,
      cy,
      r: 0.48,
    });
  }

  // A class for what is drawn on a point, so that it stands out.
  #ink(action) {
    return this.#view.stones[action] === "X" ? "on-black" : "on-light";
  }

  #stones() {
    const { size, stones, last, dead = [], marks = [] } = this.#view;
    const [shadows, drawn] = [[], []];
    for (const [action, letter] of [...stones].entries()) {
      if (letter === ".") continue;
      const [x, y] = place(action, size);
      const isDead = dead.includes(action);
      if (!isDead)
        shadows.push(shape("circle", { class: "shadow", cx: x + 0.03, cy: y + 0.05, r: 0.48 }));
      drawn.push(this.#stone(action, STONE_COLOURS[letter], isDead ? "stone dead" : "stone"));
      if (action === last && !marks.some((mark) => mark.action === action)) {
        drawn.push(
          shape("circle", { class: `last mark ${this.#ink(action)}`, cx: x, cy: y, r: 0.24 }),
        );
      }
    }
    return [...shadows, ...drawn];
  }

  // A square that grows with certainty. On a stone it shows only if that looks dead.
  *#owners() {
    const { size, stones, owners = [] } = this.#view;
    for (const [action, owner] of owners.entries()) {
      const [x, y] = place(action, size);
      const side = 0.4 * Math.abs(owner);
      const [letter, fill] = owner > 0 ? ["X", "#111"] : ["O", "#fff"];
      if (side > 0.06 && stones[action] !== letter) {
        yield shape("rect", {
          class: "owner",
          x: x - side / 2,
          y: y - side / 2,
          width: side,
          height: side,
          fill,
        });
      }
    }
  }

  *#choices() {
    const { size, choices = [] } = this.#view;
    for (const [rank, { action, label, detail }] of choices.entries()) {
      const [x, y] = place(action, size);
      if (y === size) continue;
      yield shape("circle", { class: rank ? "choice" : "choice best", cx: x, cy: y, r: 0.46 });
      yield centredText({ class: "figure", x, y: detail ? y - 0.1 : y }, label);
      if (detail) yield centredText({ class: "detail", x, y: y + 0.2 }, detail);
    }
  }

  *#better() {
    const { size, better = size * size } = this.#view;
    const [cx, cy] = place(better, size);
    if (cy < size) yield shape("circle", { class: "better", cx, cy, r: 0.48 });
  }

  *#line() {
    const { size, line } = this.#view;
    const shown = new Set([size * size]); // Of several moves on one point, the first is shown.
    for (const [ply, action] of line.actions.entries()) {
      if (shown.has(action)) continue;
      shown.add(action);
      const [x, y] = place(action, size);
      const colour = ply % 2 ? -line.colour : line.colour;
      yield this.#stone(action, colour, "foreseen");
      yield centredText(
        { class: `label ${colour === BLACK ? "on-black" : "on-light"}`, x, y },
        ply + 1,
      );
    }
  }

  *#marks() {
    const { size, stones, marks = [] } = this.#view;
    for (const { action, kind, text } of marks) {
      const [x, y] = place(action, size);
      if (kind in MARK_PATHS) {
        yield shape("path", {
          class: `mark ${this.#ink(action)}`,
          d: `M${x} ${y}${MARK_PATHS[kind]}`,
        });
      } else {
        if (stones[action] === ".")
          yield shape("circle", { class: "clearing", cx: x, cy: y, r: 0.36 });
        yield centredText({ class: `label ${this.#ink(action)}`, x, y }, text.slice(0, 3));
      }
    }
  }

  #drawPointer() {
    const { size, stones, ghost, illegal = {}, line } = this.#view;
    const [aim, parts] = [this.#aim, []];
    if (aim !== null) {
      const [x, y] = place(aim, size);
      if (ghost && !line && stones[aim] === "." && !(aim in illegal))
        parts.push(this.#stone(aim, ghost, "ghost"));
      const kind = this.#isTouch ? "cursor touched" : "cursor";
      parts.push(
        shape("rect", { class: kind, x: x - 0.5, y: y - 0.5, width: 1, height: 1, rx: 0.15 }),
      );
    }
    this.#layers.pointer.replaceChildren(...parts);
  }

  #aimAt(action) {
    if (action === this.#aim) return;
    this.#aim = action;
    this.#drawPointer();
    this.#options.onAim?.(action);
  }

  #actionAt(event) {
    const spot = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      this.#svg.getScreenCTM().inverse(),
    );
    const [column, row] = [spot.x, spot.y].map(Math.round);
    const { size } = this.#view;
    return Math.min(column, row) < 0 || Math.max(column, row) >= size ? null : row * size + column;
  }

  #listen() {
    const on = (name, handle) => this.#svg.addEventListener(name, handle);
    on("pointerdown", (event) => (this.#isTouch = event.pointerType === "touch"));
    on("pointermove", (event) => {
      if (event.pointerType !== "touch") this.#aimAt(this.#actionAt(event));
    });
    on("pointerleave", (event) => {
      if (event.pointerType !== "touch") this.#aimAt(null);
    });
    on("click", (event) => this.#click(this.#actionAt(event)));
    on("keydown", (event) => this.#key(event));
  }

  #click(action) {
    const isCramped =
      this.#isTouch && this.#view.ghost && this.#svg.getScreenCTM().a < FINGER_PIXELS;
    if (action === null || (isCramped && action !== this.#aim)) return this.#aimAt(action);
    if (this.#isTouch) this.#aimAt(null);
    this.#options.onPoint(action);
  }

  #key(event) {
    const { size, stones } = this.#view;
    if (!size || isTyping(event)) return;
    if (event.key in CURSOR_STEPS && (event.shiftKey || !this.#options.cursorNeedsShift)) {
      const middle = Math.floor(size / 2);
      const from = this.#aim === null ? null : place(this.#aim, size);
      const step = (at, axis) =>
        Math.max(0, Math.min(size - 1, at + CURSOR_STEPS[event.key][axis]));
      const [column, row] = from ? from.map(step) : [middle, middle];
      this.#aimAt(row * size + column);
      const stone = STONE_COLOURS[stones[this.#aim]];
      this.#svg.setAttribute(
        "aria-label",
        `Board, ${vertex(this.#aim, size)}, ${stone ? colourName(stone) : "empty"}`,
      );
    } else if (["Enter", " "].includes(event.key) && this.#aim !== null) {
      this.#options.onPoint(this.#aim);
    } else {
      return;
    }
    this.#svg.classList.add("keyed");
    event.preventDefault();
    event.stopPropagation();
  }
}

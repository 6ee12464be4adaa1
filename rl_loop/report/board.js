// Steps through the games that `games.py` put into the page. Text goes in only as textContent.
"use strict";

const COLUMNS = "ABCDEFGHJKLMNOPQRST";
const byId = (id) => document.getElementById(id);
const games = JSON.parse(byId("games").textContent);
const [board, picker, slider] = ["board", "game", "move"].map(byId);

function shape(tag, attributes, text = "") {
  const element = document.createElementNS(board.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const place = (action, size) => [action % size, Math.floor(action / size)];

function vertex(action, size) {
  const [column, row] = place(action, size);
  return row === size ? "pass" : COLUMNS[column] + (size - row);
}

function* grid(size) {
  for (let line = 0; line < size; line++) {
    yield shape("path", { class: "grid", d: `M0 ${line}H${size - 1}M${line} 0V${size - 1}` });
    yield shape("text", { x: line, y: size - 0.2 }, COLUMNS[line]);
    yield shape("text", { x: -0.8, y: line }, size - line);
  }
}

function* stones(frame, size) {
  for (const [action, stone] of [...frame.stones].entries()) {
    const [cx, cy] = place(action, size);
    const [fill, opposite] = stone === "X" ? ["#111", "#fff"] : ["#fff", "#111"];
    if (stone !== ".") yield shape("circle", { class: "stone", cx, cy, r: 0.47, fill });
    if (action === frame.move?.action) {
      yield shape("circle", { cx, cy, r: 0.3, fill: "none", stroke: opposite, "stroke-width": 0.06 });
    }
  }
}

// A square that grows with certainty. On a stone it shows only if that looks dead.
function* owners(frame, size) {
  for (const [action, digit] of [...frame.owners].entries()) {
    const [x, y] = place(action, size);
    const side = Math.abs(digit - 4) / 10;
    const [stone, fill] = digit > 4 ? ["X", "#111"] : ["O", "#fff"];
    if (side && frame.stones[action] !== stone) {
      yield shape("rect", { class: "owner", x: x - side / 2, y: y - side / 2, width: side, height: side, fill });
    }
  }
}

function* choices(frame, size) {
  for (const [rank, [action, share]] of frame.choices.entries()) {
    const [x, y] = place(action, size);
    if (y < size) {
      yield shape("circle", { class: "choice", cx: x, cy: y, r: 0.38, fill: rank ? "#bfe0f7" : "#56b4e9" });
      yield shape("text", { x, y }, share);
    }
  }
}

function drawChances(frames, number) {
  const across = (at) => (100 * at) / Math.max(1, frames.length - 1);
  const points = frames.flatMap(({ blackWins }, at) => (blackWins === null ? [] : `${across(at)},${100 - blackWins}`));
  byId("chances").replaceChildren(
    shape("line", { x1: 0, x2: 100, y1: 50, y2: 50 }),
    shape("line", { x1: across(number), x2: across(number), y1: 0, y2: 100 }),
    shape("polyline", { points: points.join(" ") }),
  );
}

function describe(frame, number, game) {
  const { move, blackWins } = frame;
  const played = move ? `: ${move.colour > 0 ? "Black" : "White"} ${vertex(move.action, game.size)}` : "";
  const chance = blackWins === null ? "" : ` Black's win rate is ${blackWins}%.`;
  const listed = frame.choices.map(([action, share]) => `${vertex(action, game.size)} ${share}%`);
  byId("position").textContent = `Move ${number} of ${game.frames.length - 1}${played}.${chance}`;
  byId("choices").textContent = listed.length ? `Search: ${listed.join(", ")}.` : "Not searched.";
  byId("comment").textContent = frame.comment;
  byId("owners").textContent = game.owners;
  board.setAttribute("aria-label", `The board after move ${number}`);
}

function show(wanted) {
  const game = games[picker.selectedIndex];
  slider.max = game.frames.length - 1;
  slider.value = Math.max(0, Math.min(wanted, slider.max));
  const number = slider.valueAsNumber;
  const [frame, size] = [game.frames[number], game.size];
  board.setAttribute("viewBox", `-1.2 -0.7 ${size + 0.9} ${size + 0.9}`);
  board.replaceChildren(
    ...grid(size),
    ...stones(frame, size),
    ...(byId("show-owners").checked ? owners(frame, size) : []),
    ...(byId("show-choices").checked ? choices(frame, size) : []),
  );
  drawChances(game.frames, number);
  describe(frame, number, game);
}

const step = (moves) => show(slider.valueAsNumber + moves);
const BUTTONS = { first: -Infinity, back: -1, next: 1, last: Infinity };
const KEYS = { Home: -Infinity, ArrowLeft: -1, ArrowRight: 1, End: Infinity };

for (const [id, moves] of Object.entries(BUTTONS)) byId(id).addEventListener("click", () => step(moves));
byId("viewer").addEventListener("input", (event) => (event.target === picker ? show(0) : step(0)));
byId("viewer").addEventListener("keydown", (event) => {
  const isTaken = [picker, slider].includes(event.target) || event.altKey || event.metaKey;
  if (event.key in KEYS && !isTaken) {
    event.preventDefault();
    step(KEYS[event.key]);
  }
});
show(0);

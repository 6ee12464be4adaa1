// Steps through the games that `games.py` put into the page. Text goes in only as textContent.
"use strict";

const games = JSON.parse(byId("games").textContent);
const [picker, slider] = ["game", "move"].map(byId);
const board = new Board(byId("board"));

function drawBoard(frame, size) {
  const owners = [...frame.owners].map((digit) => (digit - 4) / 4);
  const choices = frame.choices.map(([action, share]) => ({ action, label: share }));
  board.show({
    size,
    stones: frame.stones,
    last: frame.move?.action,
    owners: byId("show-owners").checked ? owners : [],
    choices: byId("show-choices").checked ? choices : [],
  });
}

function drawChances(frames, number) {
  const across = (at) => (100 * at) / Math.max(1, frames.length - 1);
  const points = frames.flatMap(({ blackWins }, at) =>
    blackWins === null ? [] : `${across(at)},${100 - blackWins}`,
  );
  byId("chances").replaceChildren(
    shape("line", { x1: 0, x2: 100, y1: 50, y2: 50 }),
    shape("line", { x1: across(number), x2: across(number), y1: 0, y2: 100 }),
    shape("polyline", { points: points.join(" ") }),
  );
}

function describe(frame, number, game) {
  const { move, blackWins } = frame;
  const played = move ? `: ${moveName(move, game.size)}` : "";
  const chance = blackWins === null ? "" : ` Black's win rate is ${blackWins}%.`;
  const listed = frame.choices.map(([action, share]) => `${vertex(action, game.size)} ${share}%`);
  byId("position").textContent = `Move ${number} of ${game.frames.length - 1}${played}.${chance}`;
  byId("choices").textContent = listed.length ? `Search: ${listed.join(", ")}.` : "Not searched.";
  byId("comment").textContent = frame.comment;
  byId("owners").textContent = game.owners;
  byId("board").setAttribute("aria-label", `The board after move ${number}`);
}

function show(wanted) {
  const game = games[picker.selectedIndex];
  slider.max = game.frames.length - 1;
  slider.value = Math.max(0, Math.min(wanted, slider.max));
  const number = slider.valueAsNumber;
  const frame = game.frames[number];
  drawBoard(frame, game.size);
  drawChances(game.frames, number);
  describe(frame, number, game);
}

const step = (moves) => show(slider.valueAsNumber + moves);
const BUTTONS = { first: -Infinity, back: -1, next: 1, last: Infinity };
const KEYS = { Home: -Infinity, ArrowLeft: -1, ArrowRight: 1, End: Infinity };

for (const [id, moves] of Object.entries(BUTTONS))
  byId(id).addEventListener("click", () => step(moves));
byId("viewer").addEventListener("input", (event) => (event.target === picker ? show(0) : step(0)));
byId("viewer").addEventListener("keydown", (event) => {
  const isTaken = [picker, slider].includes(event.target) || event.altKey || event.metaKey;
  if (event.key in KEYS && !isTaken) {
    event.preventDefault();
    step(KEYS[event.key]);
  }
});
show(0);

// One game from its first move to its count. `Play` and `Watch` say who sits at the board.
//
// A subclass has `defaults()`, `seatsFor(choices)`, `decorate()`, `counted()`, and `turn(signal)`,
// which says whether anything has happened.
"use strict";

function resultInWords(result) {
  if (result === "0") return "The game is a draw.";
  const [winner, margin] = result.split("+");
  const how = margin === "R" ? "resignation" : `${margin} point${margin === "1" ? "" : "s"}`;
  return `${winner === "B" ? "Black" : "White"} wins by ${how}.`;
}

class Match {
  choices; // those of the dialog
  seats; // by colour: {model, readouts, name}, or null for the person
  game;
  last; // the game's last node
  position = null; // that of `last`, once the server has told it
  dead = null; // the dead stones, once two passes have ended the game
  count = null;

  constructor(root, { onStudy, onPoint }) {
    this.root = root;
    const parts = (this.parts = partsOf(root));
    this.board = new Board(parts.board, { onPoint });
    this.errand = new Errand(parts.notice);
    const dialog = new SetupDialog(parts, (choices, signal) => this.start(choices, signal));
    parts.newGame.addEventListener("click", () => dialog.open(this.choices));
    parts.study.addEventListener("click", () => onStudy(this.game.wholeShape()));
    parts.download.addEventListener("click", () =>
      new Errand(parts.notice).run(() => this.game.download()),
    );
  }

  get result() {
    return this.game.root.others.RE?.[0];
  }

  set result(text) {
    if (text) this.game.root.others.RE = [text];
    else delete this.game.root.others.RE;
  }

  get hasEnded() {
    return [this.last, this.last.parent].every((node) => isPass(node?.move, this.game.size));
  }

  enter() {
    if (!this.game) this.#restore();
    this.goOn();
  }

  leave() {
    this.errand.stop();
  }

  async start(choices, signal) {
    const engines = Object.values(this.seatsFor(choices)).filter(Boolean);
    const size = Number(choices.size);
    const answers = await Promise.all(
      engines.map(({ model }) => ask("prepare", { model, size }, signal)),
    );
    this.#setUp(choices);
    const warning = answers.map((answer) => answer.warning).find(Boolean);
    setText(this.parts.notice, warning ? sentence(warning) : "");
    this.goOn();
  }

  // Does whatever comes next, until the game waits for a person. It follows every change.
  goOn() {
    this.#save();
    this.errand.run(async (signal) => {
      for (;;) {
        this.position ??= await ask("position", { game: this.#line() }, signal);
        this.draw();
        if (this.hasEnded) return this.#countUp(signal);
        if (this.result || !(await this.turn(signal))) return;
        this.#save();
      }
    });
  }

  goTo(node) {
    this.last = node;
    this.position = this.dead = this.count = this.result = null;
  }

  play(action) {
    this.goTo(this.game.play(this.last, { colour: this.position.toPlay, action }));
  }

  resign(colour) {
    this.result = colour === BLACK ? "W+R" : "B+R";
  }

  // Asks a model about the position. Questions with one `purpose` share a search.
  think(name, { model, readouts }, purpose, signal) {
    return ask(
      name,
      { game: this.#line(), model, readouts, purpose: `${TAB} ${this.root.id} ${purpose}` },
      signal,
    );
  }

  // Lets the engine whose turn it is move. That takes at least so many milliseconds.
  async engineMoves(signal, least) {
    const colour = this.position.toPlay;
    const thinking = this.think("move", this.seats[colour], colour, signal);
    const [{ action, standing }] = await Promise.all([thinking, pause(least, signal)]);
    if (action === null) return this.resign(colour);
    this.play(action);
    // Around a pass, the network counts dead stones as if they lived.
    const isEnding = [this.last, this.last.parent].some((node) =>
      isPass(node.move, this.game.size),
    );
    this.last.standing = isEnding
      ? this.last.parent.standing
      : { lead: standing.lead, winRate: standing.winRate };
  }

  draw() {
    const { game, position, count, parts } = this;
    if (!position) return;
    const focused = document.activeElement;
    const { status, isThinking = false, ...extras } = this.decorate();
    if (focused.disabled) parts.board.focus({ preventScroll: true }); // or the keyboard loses its place
    const counted = count && { owners: count.territory, dead: count.dead };
    this.board.show({
      size: game.size,
      stones: position.stones,
      last: this.last.move?.action,
      ...counted,
      ...extras,
    });
    const isOver = this.result || this.hasEnded;
    showSeats(parts, game.players, { ...position, toPlay: isOver ? 0 : position.toPlay });
    const moves = game.pathTo(this.last).length - 1;
    const facts = [
      `${game.rules} rules`,
      `komi ${game.komi}`,
      game.handicap && `handicap ${game.handicap}`,
      `move ${moves}`,
    ];
    setText(parts.facts, facts.filter(Boolean).join(" · "));
    setText(parts.status, this.result ? resultInWords(this.result) : status);
    this.root.classList.toggle("thinking", isThinking);
    this.#drawSheet();
  }

  #line() {
    return this.game.shapeOf(this.game.pathTo(this.last));
  }

  #setUp(choices) {
    const [size, komi, handicap] = [choices.size, choices.komi, choices.handicap].map(Number);
    this.choices = choices;
    this.seats = this.seatsFor(choices);
    const players = [BLACK, WHITE].map((colour) => this.seats[colour]?.name ?? "You");
    this.game = Game.empty({ size, komi, handicap, players, rules: choices.rules });
    this.game.root.others.DT = [today()];
    this.goTo(this.game.root);
  }

  #save() {
    const { choices, seats, dead } = this;
    remember(this.root.id, { choices, seats, dead, game: this.game.wholeShape() });
  }

  #restore() {
    const saved = recall(this.root.id);
    if (!saved) return this.#setUp({ ...SetupDialog.defaults(), ...this.defaults() });
    Object.assign(this, saved, { game: new Game(saved.game) });
    this.last = this.game.lineThrough().at(-1);
  }

  async #countUp(signal) {
    const colour = this.seats[BLACK] ? BLACK : WHITE;
    this.dead ??= (await this.think("dead", this.seats[colour], colour, signal)).dead;
    this.count = await ask("count", { game: this.#line(), dead: this.dead }, signal);
    this.counted();
    this.#save();
    this.draw();
  }

  #drawSheet() {
    const { sheet } = this.parts;
    sheet.hidden = !this.count;
    if (!this.count) return;
    const lines = Object.entries(this.count.lines);
    const totals = [0, 1].map((side) => lines.reduce((sum, [, points]) => sum + points[side], 0));
    const row = ([name, cells], index) => {
      const made = element("tr");
      made.append(
        element("th", {}, name),
        ...cells.map((cell) => element(index ? "td" : "th", {}, cell)),
      );
      return made;
    };
    sheet.replaceChildren(...[["", ["Black", "White"]], ...lines, ["Total", totals]].map(row));
  }
}

// The seat that two fields of a dialog describe.
function seatFrom(choices, prefix) {
  const { id, name } = models.find(choices[`${prefix}Model`]);
  return { model: id, name, readouts: Number(choices[`${prefix}Readouts`]) };
}

// A person plays a model.
"use strict";

const HINT_READOUTS = 400;
const HINTED_MOVES = 3;
const REPLY_MS = 200; // An answer that comes at once is easily missed.

class Play extends Match {
  #hint = null;
  #mayResign = false; // It takes two clicks, and a double click counts as one.

  constructor(root, { onStudy }) {
    super(root, { onStudy, onPoint: (action) => this.#click(action) });
    const actions = {
      pass: () => this.#move(this.game.size ** 2),
      undo: () => this.#undo(),
      playOn: () => this.#undo(),
      hint: () => this.#askForHint(),
      resign: (event) => event.detail < 2 && this.#resign(),
      accept: () => this.#accept(),
    };
    for (const [name, action] of Object.entries(actions))
      this.parts[name].addEventListener("click", action);
    this.parts.resign.addEventListener("blur", () => this.#armResignation(false));
    const shortcuts = { p: "pass", u: "undo", h: "hint" };
    document.addEventListener("keydown", (event) => {
      if (!root.hidden && !isTyping(event) && !event.repeat)
        this.parts[shortcuts[event.key.toLowerCase()]]?.click();
    });
  }

  defaults() {
    return {
      opponentModel: models.list[0].id,
      opponentReadouts: CONSTANTS.readouts,
      colour: BLACK,
    };
  }

  seatsFor(choices) {
    return { [choices.colour]: null, [-choices.colour]: seatFrom(choices, "opponent") };
  }

  async turn(signal) {
    if (this.#isOwnTurn) return false;
    await this.engineMoves(signal, REPLY_MS);
    return true;
  }

  // The count waits for the person's corrections.
  counted() {}

  goTo(node) {
    super.goTo(node);
    this.#hint = null;
  }

  decorate() {
    const { parts } = this;
    // Accepting a count moves no other button under the pointer.
    parts.whilePlaying.hidden = this.hasEnded;
    parts.whileCounting.hidden = !this.hasEnded;
    parts.pass.disabled = parts.hint.disabled = !this.#isOwnTurn;
    parts.resign.disabled = Boolean(this.result) || this.hasEnded;
    parts.undo.disabled = this.hasEnded || (!this.result && !this.#lastOwnMove());
    parts.playOn.disabled = !this.hasEnded;
    parts.accept.disabled = !this.count || Boolean(this.result);
    return {
      status: this.#status(),
      isThinking: !this.#isOwnTurn,
      ghost: this.#isOwnTurn && this.#colour,
      illegal: this.position.illegal,
      choices: this.#hint ? choicesForBoard(this.#hint, HINTED_MOVES) : [],
    };
  }

  get #colour() {
    return Number(this.choices.colour);
  }

  get #isOwnTurn() {
    return this.position?.toPlay === this.#colour && !this.result && !this.hasEnded;
  }

  #status() {
    const { size } = this.game;
    if (this.hasEnded && !this.count) return "Both have passed. Counting…";
    if (this.hasEnded) {
      const advice = this.count.mayMark
        ? "Click a group to mark it dead or alive."
        : "Under these rules every stone is alive.";
      return `${resultInWords(this.count.result).replace("wins", "leads").replace("is a draw", "is level")} ${advice}`;
    }
    if (!this.#isOwnTurn) return `${colourName(-this.#colour)} is thinking…`;
    if (this.#hint) {
      const [best] = this.#hint.choices;
      const { winRate, lead } = forMover(best, this.#colour);
      return `Hint: ${vertex(best.action, size)}. Your lead would be ${lead}, and your win rate ${winRate}.`;
    }
    const { move } = this.last;
    const what = move && (isPass(move, size) ? "passed" : `played ${vertex(move.action, size)}`);
    return move ? `${colourName(move.colour)} ${what}. Your move.` : "Your move.";
  }

  #click(action) {
    if (this.count?.mayMark && !this.result) this.#mark(action);
    else this.#move(action);
  }

  #move(action) {
    if (!this.#isOwnTurn) return;
    const objection = objectionTo(action, this.position, this.game.size);
    setText(this.parts.notice, objection ?? "");
    if (objection) return;
    this.play(action);
    this.goOn();
  }

  #mark(action) {
    const chain = this.count.chains.find((stones) => stones.includes(action));
    if (!chain) return;
    this.dead = this.dead.includes(action)
      ? this.dead.filter((stone) => !chain.includes(stone))
      : [...this.dead, ...chain];
    this.parts.accept.disabled = true; // until the new count is there
    this.goOn();
  }

  #lastOwnMove() {
    return this.game.pathTo(this.last).findLast((node) => node.move?.colour === this.#colour);
  }

  // Takes back the person's resignation, or else their last move and all that came of it.
  #undo() {
    const hasResigned = this.result === (this.#colour === BLACK ? "W+R" : "B+R");
    const own = this.#lastOwnMove();
    this.goTo(own && !hasResigned ? this.game.remove(own) : this.last);
    setText(this.parts.notice, "");
    this.goOn();
  }

  #askForHint() {
    if (!this.#isOwnTurn) return;
    const seat = { model: this.seats[-this.#colour].model, readouts: HINT_READOUTS };
    this.errand.run(async (signal) => {
      do {
        this.#hint = await this.think("appraise", seat, "hint", signal);
        this.draw();
      } while (this.#hint.readouts < HINT_READOUTS);
    });
  }

  #armResignation(isArmed) {
    this.#mayResign = isArmed;
    setText(this.parts.resign, isArmed ? "Really resign?" : "Resign");
  }

  #resign() {
    this.#armResignation(!this.#mayResign);
    if (this.#mayResign) return;
    this.resign(this.#colour);
    this.#hint = null;
    this.goOn();
  }

  #accept() {
    this.result = this.count.result;
    this.goOn();
  }
}

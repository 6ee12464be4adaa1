// Two models play each other.
"use strict";

class Watch extends Match {
  #graph;
  #isRunning = false;

  constructor(root, { onStudy }) {
    super(root, { onStudy });
    this.#graph = new Graph(this.parts.graph);
    this.parts.toggle.addEventListener("click", () => {
      this.#isRunning = !this.#isRunning;
      this.goOn();
    });
  }

  defaults() {
    const [black, white = black] = models.list;
    const readouts = CONSTANTS.readouts;
    return {
      blackModel: black.id,
      blackReadouts: readouts,
      whiteModel: white.id,
      whiteReadouts: readouts,
    };
  }

  seatsFor(choices) {
    return { [BLACK]: seatFrom(choices, "black"), [WHITE]: seatFrom(choices, "white") };
  }

  async start(choices, signal) {
    await super.start(choices, signal);
    this.#isRunning = true;
    this.goOn();
  }

  async turn(signal) {
    if (!this.#isRunning) return false;
    await this.engineMoves(signal, Number(this.parts.pace.value));
    return true;
  }

  counted() {
    const { result, score } = this.count;
    this.result = result;
    this.last.standing = { lead: score, winRate: (1 + Math.sign(score)) / 2 };
  }

  decorate() {
    const { parts, last } = this;
    const { standing, move } = last;
    this.#graph.show({ standings: this.game.pathTo(last).map((node) => node.standing) });
    showStanding(parts, standing);
    parts.toggle.disabled = Boolean(this.result) || this.hasEnded;
    setText(
      parts.toggle,
      parts.toggle.disabled ? "Finished" : this.#isRunning ? "Pause" : move ? "Go on" : "Start",
    );
    const told = move
      ? `${moveName(move, this.game.size)}.`
      : "Start this game, or choose other players under New game.";
    return {
      status: this.hasEnded ? "Both have passed. Counting…" : told,
      isThinking: this.#isRunning,
    };
  }
}

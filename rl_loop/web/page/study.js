// A game with its variations, to step through, branch from and analyse.
"use strict";

class Study {
  #parts;
  #inspector;
  #opener;
  #errand;
  #game = null;
  #line; // the nodes from the root to the end of the variation that is followed
  #index; // of the shown one
  #position = null; // that node's, once the server has told it
  #live = null;
  #isChanged = false; // since it was opened or downloaded

  // `onOpen()` asks for this mode to be shown.
  constructor(root, { onOpen }) {
    const parts = (this.#parts = partsOf(root));
    this.#errand = new Errand(parts.notice);
    this.#inspector = new Inspector(root, {
      onGo: (index) => this.#goToIndex(index),
      onStep: (nodes) => this.#goToIndex(this.#index + nodes),
      onPoint: (action) => this.#play(action),
    });
    this.#opener = new Opener(parts, { onBegin: onOpen, onGame: (shape) => this.#replace(shape) });
    const actions = {
      pass: () => this.#play(this.#game.size ** 2),
      mainLine: () => this.#toMainLine(),
      remove: () => this.#remove(),
      download: () =>
        new Errand(parts.notice).run(async () => {
          await this.#game.download();
          this.#saveGame({ isChanged: false });
        }),
    };
    for (const [name, action] of Object.entries(actions))
      parts[name].addEventListener("click", action);
    parts.branches.addEventListener("click", (event) =>
      this.#goTo(this.#siblings[event.target.value]),
    );
    parts.model.addEventListener("input", () => this.#changeModel());
    parts.empty.addEventListener("input", () => {
      this.load(Study.#emptyBoard(Number(parts.empty.value)));
      parts.empty.value = "";
    });
    const shortcuts = {
      arrowup: () => this.#toSibling(-1),
      arrowdown: () => this.#toSibling(1),
      p: actions.pass,
      m: actions.mainLine,
    };
    document.addEventListener("keydown", (event) => {
      const key = event.key.toLowerCase();
      if (root.hidden || isTyping(event) || !Object.hasOwn(shortcuts, key)) return;
      event.preventDefault();
      shortcuts[key]();
    });
  }

  static #emptyBoard(size) {
    return Game.empty({ ...SetupDialog.defaults(), size }).wholeShape();
  }

  enter() {
    if (this.#game) return this.#goOn();
    const { game, isChanged } = recall("study") ?? {
      game: Study.#emptyBoard(CONSTANTS.size),
      isChanged: false,
    };
    this.#begin(game, isChanged, recall("study-node"));
  }

  leave() {
    this.#errand.stop();
  }

  // Takes a game that comes from no file.
  load(shape) {
    if (this.#replace(shape)) this.#opener.forget();
  }

  // Returns whether the user has let it.
  #replace(shape) {
    const isChanged = this.#game ? this.#isChanged : recall("study")?.isChanged;
    if (isChanged && !confirm("Drop your changes to the game in Study? Download keeps them."))
      return false;
    this.#begin(shape, false, 0);
    return true;
  }

  // `shown` is an index among all the game's nodes.
  #begin(shape, isChanged, shown) {
    this.#game = new Game(structuredClone(shape));
    this.#line = [];
    this.#saveGame({ isChanged });
    this.#goTo(this.#game.allNodes()[shown] ?? this.#game.root);
  }

  get #node() {
    return this.#line[this.#index];
  }

  get #siblings() {
    return this.#node.parent?.children ?? [];
  }

  #saveGame({ isChanged }) {
    this.#isChanged = isChanged;
    remember("study", { game: this.#game.wholeShape(), isChanged });
  }

  #goToIndex(wanted) {
    const node = this.#line[within(this.#line, wanted)];
    if (node !== this.#node) this.#goTo(node);
  }

  // Stepping back keeps the variation, so that stepping on returns into it.
  #goTo(node) {
    if (!this.#line.includes(node)) this.#line = this.#game.lineThrough(node);
    this.#index = this.#line.indexOf(node);
    this.#position = this.#live = null;
    remember("study-node", this.#game.allNodes().indexOf(node));
    setText(this.#parts.notice, "");
    this.#goOn();
  }

  #goOn() {
    const [game, line, index, model] = [
      this.#game,
      this.#line,
      this.#index,
      this.#parts.model.value,
    ];
    this.#errand.run(async (signal) => {
      this.#position ??= await ask(
        "position",
        { game: game.shapeOf(line.slice(0, index + 1)) },
        signal,
      );
      this.#draw();
      const onLive = (appraisal) => {
        this.#live = appraisal;
        this.#draw();
      };
      await analyse({ game, line, index, model, onLive, onProgress: () => this.#draw() }, signal);
    });
  }

  #play(action) {
    if (!this.#position) return;
    const objection = objectionTo(action, this.#position, this.#game.size);
    if (objection) return setText(this.#parts.notice, objection);
    const isKnown = this.#node.children.some(({ move }) => move?.action === action);
    const child = this.#game.play(this.#node, { colour: this.#position.toPlay, action });
    if (!isKnown) this.#saveGame({ isChanged: true });
    this.#goTo(child);
  }

  #toSibling(step) {
    const sibling = this.#siblings[this.#siblings.indexOf(this.#node) + step];
    if (sibling) this.#goTo(sibling);
  }

  // Goes back to where the variation left it.
  #toMainLine() {
    const main = this.#game.lineThrough();
    const fork = this.#line.findLast((node, index) => index <= this.#index && node === main[index]);
    this.#line = main;
    this.#goTo(fork);
  }

  #remove() {
    if (!this.#position) return; // The last change is not on the board yet.
    const { length } = this.#game.lineThrough(this.#node).slice(this.#index + 1);
    if (length && !confirm(`Delete this move and the ${length} after it?`)) return;
    const parent = this.#game.remove(this.#node);
    this.#line = [];
    this.#saveGame({ isChanged: true });
    this.#goTo(parent);
  }

  #changeModel() {
    for (const node of this.#game.allNodes()) node.appraisal = node.depth = undefined;
    this.#goTo(this.#node);
  }

  #draw() {
    const [parts, game, nodes] = [this.#parts, this.#game, this.#line];
    this.#inspector.show({
      game,
      nodes,
      index: this.#index,
      position: this.#position,
      live: this.#live,
      canPlay: true,
    });
    setText(parts.progress, describeProgress(nodes));
    parts.mainLine.disabled = nodes.every(
      (node) => !node.parent || node.parent.children[0] === node,
    );
    parts.remove.disabled = this.#index === 0;
    this.#drawBranches();
  }

  // The moves that were tried in place of this one.
  #drawBranches() {
    const { branches } = this.#parts;
    const siblings = this.#siblings.length > 1 ? this.#siblings : [];
    while (branches.children.length > siblings.length) branches.lastChild.remove();
    for (const [value, sibling] of siblings.entries()) {
      const button = branches.children[value] ?? branches.appendChild(element("button", { value }));
      setText(button, sibling.move ? vertex(sibling.move.action, this.#game.size) : "Setup");
      button.setAttribute("aria-current", sibling === this.#node);
    }
  }
}

// Steps through one line of a game beside its analysis, in the elements of `inspector.html`.
"use strict";

const MISTAKE_POINTS = 2; // as in minigo/play/review.py
const LISTED_MISTAKES = 6;
const LISTED_CHOICES = 5;
const SERIOUS_SHARE = 0.02; // of the best move's visits, below which a move is kept off the board
const STEP_BUTTONS = { first: -Infinity, back: -1, next: 1, last: Infinity };
const STEP_KEYS = {
  Home: -Infinity,
  PageUp: -10,
  ArrowLeft: -1,
  ArrowRight: 1,
  PageDown: 10,
  End: Infinity,
};

// For each node of a line: the moves so far, and what its own has lost, once that is known.
function judgements(nodes) {
  let number = 0;
  return nodes.map(({ move, appraisal }, index) => {
    const before = nodes[index - 1]?.appraisal;
    number += move ? 1 : 0;
    if (!move || !appraisal || before?.toPlay !== move.colour) return { index, number };
    const best = before.choices[0].action;
    const lost =
      move.action === best ? 0 : move.colour * (before.leadAfterBest - appraisal.choices[0].lead);
    return { index, number, move, best, lost: Math.max(0, lost) };
  });
}

function verdictOn({ move, best, lost }, size) {
  if (lost === undefined) return "";
  if (best === move.action) return ", the best move";
  return `, ${lost.toFixed(1)} points worse than ${vertex(best, size)}`;
}

// Those that an SGF file put on a node. A value is a point, `point:label` or `corner:corner`.
function marksOf({ others = {} }, size) {
  const marks = [];
  for (const kind of ["LB", ...Object.keys(MARK_PATHS)]) {
    for (const value of others[kind] ?? []) {
      const [point, rest] = [value.slice(0, 2), value.slice(3)];
      const actions = actionsBetween(point, kind === "LB" ? point : rest || point, size);
      marks.push(...actions.map((action) => ({ action, kind, text: rest })));
    }
  }
  return marks;
}

// The board's points in a rectangle, from its top left to its bottom right in SGF's letters.
function actionsBetween(first, last, size) {
  const coordinate = (point, axis) => point.charCodeAt(axis) - "a".charCodeAt(0);
  const isInside = (at, axis) => coordinate(first, axis) <= at && at <= coordinate(last, axis);
  return [...Array(size * size).keys()].filter((action) => place(action, size).every(isInside));
}

// A move's win rate and lead for the player who would make it.
function forMover({ winRate, lead }, colour) {
  return {
    winRate: percent(colour === BLACK ? winRate : 1 - winRate),
    lead: signed(colour * lead),
  };
}

function choicesForBoard({ choices, toPlay }, most) {
  const serious = choices.filter(({ visits }) => visits >= SERIOUS_SHARE * choices[0].visits);
  return serious.slice(0, most).map((choice) => {
    const { winRate, lead } = forMover(choice, toPlay);
    return { action: choice.action, label: lead, detail: winRate };
  });
}

// Fills a list with buttons. They are kept between calls, so that focus and clicks hold.
function fillRows(list, rows) {
  while (list.children.length > rows.length) list.lastChild.remove();
  for (const [at, { value, cells }] of rows.entries()) {
    const row =
      list.children[at] ?? list.appendChild(element("button", { class: "row", type: "button" }));
    row.value = value;
    cells.forEach((text, column) =>
      setText(row.children[column] ?? row.appendChild(element("span")), text),
    );
  }
}

class Inspector {
  #parts;
  #board;
  #graph;
  #view = null;
  #better; // the action that should have been played in place of a mistake
  #previewed = null; // the action whose line is on the board

  // `onGo(index)` and `onStep(nodes)` ask for another node, which may be past an end of the line.
  // `onPoint(action)` asks for a move.
  constructor(root, { onGo, onStep, onPoint = () => {} }) {
    const parts = (this.#parts = partsOf(root));
    this.#graph = new Graph(parts.graph, onGo);
    this.#board = new Board(parts.board, {
      onPoint,
      onAim: (action) => this.#preview(parts.showChoices.checked ? action : null),
      cursorNeedsShift: true,
    });
    for (const [name, moves] of Object.entries(STEP_BUTTONS))
      parts[name].addEventListener("click", () => onStep(moves));
    for (const box of [parts.showChoices, parts.showOwners])
      box.addEventListener("input", () => this.#drawBoard());
    this.#listenToLists(onGo);
    document.addEventListener("keydown", (event) => {
      if (root.hidden || isTyping(event) || !(event.key in STEP_KEYS)) return;
      event.preventDefault();
      onStep(STEP_KEYS[event.key]);
    });
  }

  // A view has the `game`'s facts, the `nodes` of a line, the `index` of one, and its `position`.
  // A node may have an `appraisal`. `live` is a deeper one of this node. `canPlay` shows a ghost.
  show(view) {
    if (view.nodes[view.index] !== this.#view?.nodes[this.#view.index]) this.#previewed = null;
    this.#view = view;
    const { game, nodes, index } = view;
    const judged = judgements(nodes);
    const mistakes = judged
      .filter(({ lost }) => lost >= MISTAKE_POINTS)
      .sort((one, other) => other.lost - one.lost);
    const worst = mistakes.slice(0, LISTED_MISTAKES);
    this.#better = judged[index].lost >= MISTAKE_POINTS ? judged[index].best : undefined;
    this.#drawBoard();
    this.#graph.show({
      standings: nodes.map(({ appraisal }) => appraisal?.choices[0]),
      cursor: index,
      marked: worst.map((each) => each.index),
    });
    this.#describe(judged[index], judged.at(-1).number);
    this.#listChoices();
    const row = ({ index: value, number, move, lost, best }) => ({
      value,
      cells: [`${number}. ${moveName(move, game.size)}`, lost.toFixed(1), vertex(best, game.size)],
    });
    fillRows(this.#parts.mistakes, worst.map(row));
  }

  get #appraisal() {
    const { nodes, index, live } = this.#view;
    const own = nodes[index].appraisal;
    return live && !(own?.readouts > live.readouts) ? live : own;
  }

  #listenToLists(onGo) {
    const { choices, mistakes } = this.#parts;
    const withRow = (handle) => (event) => {
      const row = event.target.closest(".row");
      if (row) handle(Number(row.value));
    };
    const preview = withRow((action) => this.#preview(action));
    choices.addEventListener("pointerover", preview);
    choices.addEventListener("focusin", preview);
    choices.addEventListener("focusout", () => this.#preview(null));
    choices.addEventListener("pointerleave", (event) => {
      if (event.pointerType !== "touch") this.#preview(null); // A finger leaves after each tap.
    });
    mistakes.addEventListener("click", withRow(onGo));
  }

  #preview(action) {
    this.#previewed = action;
    this.#drawBoard();
  }

  #drawBoard() {
    if (!this.#view) return;
    const { game, nodes, index, position, canPlay } = this.#view;
    const appraisal = this.#appraisal;
    const previewed = appraisal?.choices
      .slice(0, LISTED_CHOICES)
      .find(({ action }) => action === this.#previewed);
    this.#board.show({
      size: game.size,
      stones: position.stones,
      last: nodes[index].move?.action,
      better: this.#better,
      owners: appraisal && this.#parts.showOwners.checked ? appraisal.owners : [],
      choices:
        appraisal && this.#parts.showChoices.checked
          ? choicesForBoard(appraisal, LISTED_CHOICES)
          : [],
      line: previewed && { colour: appraisal.toPlay, actions: previewed.line },
      marks: marksOf(nodes[index], game.size),
      ghost: canPlay && position.toPlay,
      illegal: position.illegal,
    });
  }

  #describe(judged, moves) {
    const { game, nodes, index, position } = this.#view;
    const { move, comment } = nodes[index];
    const [parts, appraisal] = [this.#parts, this.#appraisal];
    showSeats(parts, game.players, position);
    const facts = [
      game.rules && `${game.rules} rules`,
      `komi ${game.komi}`,
      nodes[0].others?.RE?.[0],
    ];
    setText(parts.facts, facts.filter(Boolean).join(" · "));
    const played = move ? `: ${moveName(move, game.size)}${verdictOn(judged, game.size)}` : "";
    setText(parts.position, `Move ${judged.number} of ${moves}${played}`);
    showStanding(parts, appraisal?.choices[0]);
    setText(parts.comment, comment ?? "");
  }

  #listChoices() {
    const { size } = this.#view.game;
    const { choices = [], toPlay = this.#view.position.toPlay } = this.#appraisal ?? {};
    setText(this.#parts.mover, `For ${colourName(toPlay)}`);
    const row = (choice) => {
      const { winRate, lead } = forMover(choice, toPlay);
      const line = choice.line.map((action) => vertex(action, size)).join(" ");
      return {
        value: choice.action,
        cells: [line, lead, winRate, choice.visits.toLocaleString("en")],
      };
    };
    fillRows(this.#parts.choices, choices.slice(0, LISTED_CHOICES).map(row));
  }
}

// Fills the legend of the `graph` of `inspector.html`.
function showStanding(parts, standing) {
  setText(parts.lead, standing ? `Lead ${leadName(standing.lead)}` : "Lead");
  setText(parts.winRate, standing ? `Black wins ${percent(standing.winRate)}` : "Black's win rate");
}

// Fills the `seats` of `inspector.html`.
function showSeats(parts, players, { toPlay, captures }) {
  for (const [at, colour] of [BLACK, WHITE].entries()) {
    const [name, taken] = parts.seats.children[at].querySelectorAll("span");
    setText(name, players[at] || colourName(colour));
    name.title = name.textContent;
    setText(taken, `Captures: ${captures[at]}`);
    parts.seats.children[at].classList.toggle("to-play", colour === toPlay);
  }
}

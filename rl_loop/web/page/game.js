// A game with its variations. `GameShape` in pages/shapes.py is its form on the wire.
"use strict";

class Game {
  // A node has `parent` and `children`, and may have `move`, `setups`, `comment` and `others`.
  constructor({ nodes, ...facts }) {
    Object.assign(this, facts); // size, komi, rules, handicap, players
    const made = [];
    for (const { parent, ...contents } of nodes) {
      made.push({ ...contents, parent: made[parent] ?? null, children: [] });
      made[parent]?.children.push(made.at(-1));
    }
    this.root = made[0];
  }

  static empty({ size, komi, rules, handicap = 0, players = ["", ""] }) {
    const stones = CONSTANTS.handicaps[size][handicap] ?? [];
    const setups = stones.length
      ? [{ points: stones.map((action) => [action, BLACK]), toPlay: WHITE }]
      : [];
    return new Game({
      size,
      komi,
      rules,
      handicap,
      players,
      nodes: [{ parent: -1, setups, others: {} }],
    });
  }

  // The child with that move, which is made if there is none.
  play(node, move) {
    const isSame = (child) =>
      child.move?.action === move.action && child.move.colour === move.colour;
    if (!node.children.some(isSame)) node.children.push({ move, parent: node, children: [] });
    return node.children.find(isSame);
  }

  // With all that follows it. Returns its parent.
  remove(node) {
    node.parent.children = node.parent.children.filter((child) => child !== node);
    return node.parent;
  }

  pathTo(node) {
    const path = [];
    for (let each = node; each; each = each.parent) path.push(each);
    return path.reverse();
  }

  // From the root through a node, and on by the first children.
  lineThrough(node = this.root) {
    const line = this.pathTo(node);
    while (line.at(-1).children.length) line.push(line.at(-1).children[0]);
    return line;
  }

  // Each after its parent, and the main line first.
  allNodes() {
    const [found, waiting] = [[], [this.root]];
    while (waiting.length) {
      found.push(waiting.pop());
      waiting.push(...[...found.at(-1).children].reverse());
    }
    return found;
  }

  // For a question about the end of a line.
  shapeOf(line) {
    return this.#shape(line, () => ({}));
  }

  wholeShape() {
    return this.#shape(this.allNodes(), ({ comment, others, standing }) => ({
      comment,
      others,
      standing,
    }));
  }

  async download() {
    const { text } = await ask("sgf", { game: this.wholeShape() });
    const address = URL.createObjectURL(new Blob([text], { type: "application/x-go-sgf" }));
    element("a", { href: address, download: `minigo-${today()}.sgf` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
  }

  #shape(nodes, more) {
    const { size, komi, rules, handicap, players } = this;
    const indices = new Map(nodes.map((node, index) => [node, index]));
    const flat = (node) => ({
      parent: indices.get(node.parent) ?? -1,
      move: node.move,
      setups: node.setups,
      ...more(node),
    });
    return { size, komi, rules, handicap, players, nodes: nodes.map(flat) };
  }
}

const today = () => new Date().toLocaleDateString("sv"); // Sweden writes dates as SGF does.

// Why a point cannot be played in a position, if it cannot.
function objectionTo(action, { stones, illegal }, size) {
  if (action < size * size && stones[action] !== ".") return `${vertex(action, size)} is taken.`;
  if (!(action in illegal)) return null;
  const advice = illegal[action].includes("repeats")
    ? "That is the ko rule: play elsewhere first."
    : "It would have no liberty.";
  return `${illegal[action]}. ${advice}`;
}

// Black's lead and win rate over a game, in an <svg>. It is drawn in pixels, so marks stay round.
"use strict";

const GRAPH_PADDING = 8;

class Graph {
  #svg;
  #view = { standings: [] };

  // `onPick(index)` is told of a click or a drag.
  constructor(svg, onPick = null) {
    this.#svg = svg;
    new ResizeObserver(() => this.show(this.#view)).observe(svg);
    if (!onPick) return;
    svg.classList.add("pickable");
    svg.addEventListener("click", (event) => onPick(this.#indexAt(event, { snaps: true })));
    svg.addEventListener("pointermove", (event) => {
      if (event.buttons) onPick(this.#indexAt(event, { snaps: false }));
    });
  }

  // `standings` has a {lead, winRate} for each position, or nothing where that is not known yet.
  // `cursor` and each of `marked` are indices into it.
  show(view) {
    this.#view = view;
    const { standings, cursor = null, marked = [] } = view;
    const { clientWidth: width, clientHeight: height } = this.#svg;
    const known = [...standings.entries()].filter(([, standing]) => standing);
    const reach = 5 * Math.ceil(Math.max(5, ...known.map(([, { lead }]) => Math.abs(lead))) / 5);
    const down = (share) => height / 2 - share * (height / 2 - GRAPH_PADDING);
    const points = (share) =>
      known.map(([at, standing]) => `${this.#across(at)},${down(share(standing))}`).join(" ");
    const leads = points(({ lead }) => lead / reach);
    const parts = [shape("line", { class: "axis", x1: 0, x2: width, y1: down(0), y2: down(0) })];
    if (known.length) {
      const [first, last] = [known[0], known.at(-1)].map(
        ([at]) => `${this.#across(at)},${down(0)}`,
      );
      parts.push(
        shape("polygon", { class: "lead-area", points: `${first} ${leads} ${last}` }),
        shape("polyline", { class: "win-rate", points: points(({ winRate }) => 2 * winRate - 1) }),
        shape("polyline", { class: "lead", points: leads }),
      );
    }
    if (cursor !== null) {
      parts.push(
        shape("line", {
          class: "now",
          x1: this.#across(cursor),
          x2: this.#across(cursor),
          y1: 0,
          y2: height,
        }),
      );
    }
    for (const at of marked) {
      parts.push(
        shape("circle", {
          class: "mistake",
          cx: this.#across(at),
          cy: down(standings[at].lead / reach),
          r: 4,
        }),
      );
    }
    parts.push(
      shape("text", { x: 4, y: 13 }, `B+${reach}`),
      shape("text", { x: 4, y: height - 5 }, `W+${reach}`),
    );
    this.#svg.replaceChildren(...parts);
  }

  #across(index) {
    const last = Math.max(1, this.#view.standings.length - 1);
    return GRAPH_PADDING + (index / last) * (this.#svg.clientWidth - 2 * GRAPH_PADDING);
  }

  // A move is a pixel or two wide, so a click near a mark `snaps` to it.
  #indexAt(event, { snaps }) {
    const x = event.clientX - this.#svg.getBoundingClientRect().left - this.#svg.clientLeft;
    const distance = (index) => Math.abs(this.#across(index) - x);
    const near = snaps ? (this.#view.marked ?? []).filter((index) => distance(index) < 5) : [];
    const indices = near.length ? near : [...this.#view.standings.keys()];
    return indices.reduce(
      (one, other) => (distance(other) < distance(one) ? other : one),
      indices[0] ?? 0,
    );
  }
}

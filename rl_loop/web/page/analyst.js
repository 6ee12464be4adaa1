// Keeps the server thinking about a line: in turn about the shown position, and about the graph.
"use strict";

// The whole graph is sketched first, and then searched again more deeply.
const GRAPH_READOUTS = [4, 64];
const LIVE_READOUTS = 20_000;
const LIVE_SLICES = 240; // about a minute, after which a slow model leaves the cores alone too

// Puts an `appraisal` and its `depth` on each node of the line, and calls `onLive` with deeper ones
// of the node at `index`. `onProgress` follows each answer. Ends when nothing is left to search.
async function analyse({ game, line, index, model, onLive, onProgress }, signal) {
  const question = (name, nodes, readouts) => ({
    game: game.shapeOf(nodes),
    model,
    readouts,
    purpose: `${TAB} ${name}`,
  });
  let [live, slices] = [null, 0];
  for (;;) {
    const wantsLive = (live?.readouts ?? 0) < LIVE_READOUTS && slices++ < LIVE_SLICES;
    if (wantsLive) {
      live = await ask(
        "appraise",
        question("live", line.slice(0, index + 1), LIVE_READOUTS),
        signal,
      );
      onLive(live);
    }
    const gap = nextGap(line);
    if (gap) {
      const { first, readouts } = gap;
      const { appraisals } = await ask(
        "graph",
        { ...question("graph", line, readouts), first },
        signal,
      );
      for (const [offset, appraisal] of appraisals.entries()) {
        const node = line[first + offset];
        if (!(node.depth >= readouts)) Object.assign(node, { appraisal, depth: readouts });
      }
      onProgress();
    }
    if (!wantsLive && !gap) return;
  }
}

// Where the graph needs work next, or null.
function nextGap(line) {
  for (const readouts of GRAPH_READOUTS) {
    const first = line.findIndex((node) => !(node.depth >= readouts));
    if (first >= 0) return { first, readouts };
  }
  return null;
}

function describeProgress(line) {
  const gap = nextGap(line);
  if (!gap) return "";
  const stage = gap.readouts === GRAPH_READOUTS[0] ? "sketch" : "refining";
  return `${stage} ${percent(gap.first / line.length)}`;
}

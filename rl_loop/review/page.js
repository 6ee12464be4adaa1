// Shows the games that `page.py` put into the page.
"use strict";

const games = JSON.parse(byId("games").textContent);
const inspector = new Inspector(byId("review"), { onGo: go, onStep: (nodes) => go(index + nodes) });
let index = 0;

function go(wanted) {
  const game = games[byId("game").selectedIndex];
  index = within(game.nodes, wanted);
  inspector.show({ game, nodes: game.nodes, index, position: game.nodes[index].position });
}

byId("game").addEventListener("input", () => go(0));
go(0);

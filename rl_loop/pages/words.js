// Names for points, moves and figures, and makers of elements. Text goes in only as textContent.
"use strict";

const BLACK = 1;
const WHITE = -1;
const SVG_NAMESPACE = document.querySelector("svg").namespaceURI;
const COLUMNS = "ABCDEFGHJKLMNOPQRST";

const within = (list, index) => Math.max(0, Math.min(list.length - 1, index));
const byId = (id) => document.getElementById(id);

// An action is row * size + column, or size * size to pass.
const place = (action, size) => [action % size, Math.floor(action / size)];
const isPass = (move, size) => move?.action === size * size;

function vertex(action, size) {
  const [column, row] = place(action, size);
  return row === size ? "pass" : COLUMNS[column] + (size - row);
}

const colourName = (colour) => (colour === BLACK ? "Black" : "White");
const moveName = (move, size) => `${colourName(move.colour)} ${vertex(move.action, size)}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const leadName = (blacksLead) => `${blacksLead < 0 ? "W" : "B"}+${Math.abs(blacksLead).toFixed(1)}`;

function signed(points) {
  const digits = Math.abs(points).toFixed(Math.abs(points) < 9.95 ? 1 : 0);
  return Number(digits) === 0 ? digits : (points < 0 ? "−" : "+") + digits;
}

function filled(made, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

const element = (tag, attributes = {}, text = "") =>
  filled(document.createElement(tag), attributes, text);

function shape(tag, attributes = {}, text = "") {
  return filled(document.createElementNS(SVG_NAMESPACE, tag), attributes, text);
}

// Setting the same text again would make a screen reader say it again, and would drop a selection.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// The elements of one part of a page, by their `data-part`.
function partsOf(root) {
  return Object.fromEntries(
    [...root.querySelectorAll("[data-part]")].map((each) => [each.dataset.part, each]),
  );
}

// Whether a key is meant for a field, a dialog or the browser, and so is no shortcut.
function isTyping(event) {
  const field = event.target.closest("input:not([type=checkbox]), select, textarea, dialog");
  return Boolean(field) || event.altKey || event.ctrlKey || event.metaKey;
}

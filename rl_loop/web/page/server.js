// Asks the server, shows when it is lost, and keeps this tab's state over a reload.
"use strict";

const CONSTANTS = JSON.parse(byId("constants").textContent);
const TOKEN = new URLSearchParams(location.search).get("token");
const TAB = Math.random().toString(36).slice(2); // keeps this tab's searches apart from others'
const LOST_RETRY_MS = 1500;
const BUSY_RETRY_MS = 150;

// The server will not do something, and its message says why.
class Refusal extends Error {}

const sentence = (text) =>
  (/^[a-z]/.test(text) ? text[0].toUpperCase() + text.slice(1) : text) + ".";

async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}

function showLost(reason) {
  setText(byId("lost"), reason);
  byId("lost").hidden = !reason;
}

// The answer, or null if the server is lost.
async function askOnce(address, body, signal) {
  try {
    const response = await fetch(address, { method: "POST", body, signal });
    if (response.status === 403) {
      showLost(
        "The server was started again. Open the address that it printed, in this tab to keep the game.",
      );
      return null;
    }
    const isJson = response.headers.get("Content-Type") === "application/json";
    const answer = isJson
      ? await response.json()
      : { refusal: `the server failed: ${response.statusText}` };
    showLost("");
    return answer;
  } catch {
    signal?.throwIfAborted();
    showLost("The server does not answer. Is minigo play still running? Trying again…");
    return null;
  }
}

// A question is an object or a Blob. It is asked until it is answered, refused or aborted.
async function ask(name, question, signal, options = {}) {
  const address = `api/${name}?${new URLSearchParams({ ...options, token: TOKEN })}`;
  const body = question instanceof Blob ? question : JSON.stringify(question);
  for (;;) {
    const answer = await askOnce(address, body, signal);
    signal?.throwIfAborted();
    if (answer?.refusal) throw new Refusal(answer.refusal);
    if (answer && !answer.busy) return answer;
    await pause(answer ? BUSY_RETRY_MS : LOST_RETRY_MS, signal);
  }
}

// Runs one piece of work at a time: a new one aborts the last. A refusal goes to an element.
class Errand {
  #controller = null;
  #notice;

  constructor(notice) {
    this.#notice = notice;
  }

  stop() {
    this.#controller?.abort();
  }

  async run(work) {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    try {
      await work(signal);
    } catch (error) {
      if (error instanceof Refusal) setText(this.#notice, sentence(error.message));
      else if (!signal.aborted) throw error;
    }
  }
}

// Session storage belongs to one tab. Where it is full or forbidden, only a reload suffers.
function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

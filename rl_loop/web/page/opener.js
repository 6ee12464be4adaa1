// The ways in which an SGF file reaches the study: chosen, dropped or pasted.
"use strict";

class Opener {
  #parts;
  #onGame;
  #errand;
  #source = null; // {blob, name, options} of the file whose games are listed
  #number = 0; // of the chosen one

  // `onBegin()` is called as a file is taken, and `onGame(shape)` once a game is read. That
  // returns whether the game is wanted.
  constructor(parts, { onBegin, onGame }) {
    this.#parts = parts;
    this.#onGame = onGame;
    this.#errand = new Errand(parts.notice);
    const take = (source) => {
      onBegin();
      this.#open(source, 0);
    };
    const takeFile = (file) => take({ blob: file, name: file.name, options: {} });
    const takeText = (text) =>
      take({ blob: new Blob([text]), name: "the text", options: { pasted: 1 } });
    // A drop or a paste holds a file, or text that counts only if it looks like SGF.
    const takeTransfer = (transfer) => {
      const text = transfer.getData("text/plain");
      if (transfer.files.length) takeFile(transfer.files[0]);
      else if (/\(\s*;/.test(text)) takeText(text);
    };

    parts.open.addEventListener("click", () => parts.file.click());
    parts.file.addEventListener("change", () => {
      if (parts.file.files.length) takeFile(parts.file.files[0]);
      parts.file.value = ""; // so that the same file can be chosen again
    });
    parts.games.addEventListener("input", () =>
      this.#open(this.#source, parts.games.selectedIndex),
    );
    parts.paste.addEventListener("click", () => parts.dialog.showModal());
    parts.cancel.addEventListener("click", () => parts.dialog.close());
    parts.form.addEventListener("submit", (event) => {
      event.preventDefault();
      parts.dialog.close();
      takeText(parts.form.elements.text.value);
    });
    document.addEventListener("paste", (event) => {
      if (!event.target.closest("dialog")) takeTransfer(event.clipboardData);
    });
    for (const name of ["dragover", "dragleave", "drop"]) {
      document.addEventListener(name, (event) => {
        event.preventDefault();
        document.body.classList.toggle("dropping", name === "dragover");
        if (name === "drop") takeTransfer(event.dataTransfer);
      });
    }
  }

  // The study has gone on to a game from elsewhere.
  forget() {
    this.#errand.stop();
    this.#parts.games.hidden = true;
  }

  #open(source, number) {
    this.#errand.run(async (signal) => {
      const { titles, game, notes } = await this.#read(source, number, signal);
      const { games, notice } = this.#parts;
      if (game && !this.#onGame(game)) {
        games.selectedIndex = this.#number;
        return;
      }
      [this.#source, this.#number] = [source, number];
      games.replaceChildren(...titles.map((title) => element("option", {}, title)));
      games.selectedIndex = number;
      games.hidden = titles.length < 2;
      setText(notice, notes.map(sentence).join(" "));
    });
  }

  async #read({ blob, name, options }, number, signal) {
    const refusal = (cause) => new Refusal(`cannot open ${name}: ${cause}`);
    if (blob.size > CONSTANTS.maxFileBytes)
      throw refusal(`it is larger than ${CONSTANTS.maxFileBytes >> 20} MiB`);
    // A folder, or a file that has changed, would make the request fail as if the server were lost.
    const contents = await blob
      .arrayBuffer()
      .catch(() => Promise.reject(refusal("it cannot be read")));
    return ask("open", new Blob([contents]), signal, { ...options, number }).catch((error) => {
      throw error instanceof Refusal ? refusal(error.message) : error;
    });
  }
}

// The dialog in which a new game is chosen.
"use strict";

class SetupDialog {
  #parts;
  #fields;
  #errand;
  #hasOwnKomi = false; // One that was typed stays.

  // `onStart(choices, signal)` gets the fields by name, and may throw a Refusal.
  constructor(parts, onStart) {
    this.#parts = parts;
    this.#fields = parts.form.elements;
    this.#errand = new Errand(parts.objection);
    const { size, handicap, rules, komi } = this.#fields;
    size.addEventListener("input", () => {
      const keepsHandicap = this.#offerHandicaps(handicap.value);
      if (!keepsHandicap) this.#suggestKomi();
    });
    for (const field of [handicap, rules])
      field.addEventListener("input", () => this.#suggestKomi());
    komi.addEventListener("input", () => (this.#hasOwnKomi = true));
    parts.cancel.addEventListener("click", () => parts.dialog.close());
    parts.dialog.addEventListener("close", () => this.#errand.stop());
    parts.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#errand.run(async (signal) => {
        await onStart(Object.fromEntries(new FormData(parts.form)), signal);
        parts.dialog.close();
      });
    });
  }

  // The choices that all games have, as they are at first.
  static defaults() {
    return {
      size: CONSTANTS.size,
      handicap: 0,
      rules: "Chinese",
      komi: CONSTANTS.usualKomi.Chinese.even,
    };
  }

  open(choices) {
    for (const [name, value] of Object.entries(choices)) {
      const field = this.#fields[name];
      field.value = value;
      if (field.selectedIndex < 0) field.selectedIndex = 0; // It is no longer on offer.
    }
    this.#offerHandicaps(choices.handicap);
    this.#hasOwnKomi = false;
    setText(this.#parts.objection, "");
    this.#parts.dialog.showModal();
  }

  // Those of the chosen board. Returns whether the `wanted` one is among them.
  #offerHandicaps(wanted) {
    const { size, handicap } = this.#fields;
    const counts = ["0", ...Object.keys(CONSTANTS.handicaps[size.value])];
    handicap.replaceChildren(
      ...counts.map((value) =>
        element("option", { value }, value === "0" ? "None" : `${value} stones`),
      ),
    );
    const isOffered = counts.includes(String(wanted));
    handicap.value = isOffered ? wanted : "0";
    return isOffered;
  }

  #suggestKomi() {
    if (this.#hasOwnKomi) return;
    const { handicap, rules, komi } = this.#fields;
    komi.value = CONSTANTS.usualKomi[rules.value][handicap.value === "0" ? "even" : "handicap"];
  }
}

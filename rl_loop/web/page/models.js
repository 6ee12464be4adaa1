// The models on offer. The list is asked for again and again, since a run may be training.
"use strict";

const MODELS_REFRESH_MS = 4000;

const models = {
  list: [], // {id, group, name, label}; the first is the default

  find(id) {
    return this.list.find((model) => model.id === id) ?? this.list[0];
  },

  async refresh() {
    const { models: list } = await ask("models", {});
    if (JSON.stringify(list) === JSON.stringify(this.list)) return;
    this.list = list;
    for (const select of document.querySelectorAll("select.models")) this.fill(select);
    const { group, label } = list[0];
    for (const line of document.querySelectorAll("[data-part=newest]")) {
      setText(line, group === "Models" ? "" : `The newest in ${group}: ${label}.`);
    }
  },

  // What was chosen stays chosen.
  fill(select) {
    const chosen = this.find(select.value).id;
    const groups = new Map();
    for (const { id, group, label } of this.list) {
      if (!groups.has(group)) groups.set(group, element("optgroup", { label: group }));
      groups.get(group).append(element("option", { value: id }, label));
    }
    select.replaceChildren(...groups.values());
    select.value = chosen;
  },

  async follow() {
    for (;;) {
      await pause(MODELS_REFRESH_MS);
      await this.refresh().catch(() => {}); // A run's folder may be away for a moment.
    }
  },
};

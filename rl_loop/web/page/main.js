// Starts the page, and switches between its modes. Only the shown one makes the server think.
"use strict";

const onStudy = (shape) => {
  modes.study.load(shape);
  showMode("study");
};
const modes = {
  play: new Play(byId("play"), { onStudy }),
  study: new Study(byId("study"), { onOpen: () => showMode("study") }),
  watch: new Watch(byId("watch"), { onStudy }),
};

function showMode(wanted) {
  for (const [name, mode] of Object.entries(modes)) {
    byId(name).hidden = name !== wanted;
    document.querySelector(`[data-mode=${name}]`).setAttribute("aria-current", name === wanted);
    if (name === wanted) mode.enter();
    else mode.leave();
  }
  remember("mode", wanted);
}

new Errand(byId("lost")).run(async () => {
  await models.refresh();
  for (const button of document.querySelectorAll("[data-mode]")) {
    button.addEventListener("click", () => showMode(button.dataset.mode));
  }
  showMode(recall("mode") ?? "play");
  models.follow();
});

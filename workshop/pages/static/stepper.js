// Steps through both sides of the Simulator together. Without this file, each shows its whole run.

const stepper = document.getElementById("stepper");
const slider = stepper.querySelector("input");
const sides = [...document.querySelectorAll(".side:has(.diagram)")];
const keySteps = JSON.parse(stepper.dataset.keySteps);

function showSide(side, wanted) {
  const steps = [...side.querySelectorAll(".diagram li")];
  const count = Math.min(wanted, steps.length);
  steps.forEach((step, index) => {
    step.hidden = index >= count;
    step.classList.toggle("now", index === wanted - 1);
  });
  side.querySelectorAll(".stores").forEach((stores, index) => stores.classList.toggle("now", index === count - 1));
  side.querySelector(".ending").hidden = count < steps.length;
  const diagram = side.querySelector(".diagram");
  diagram.scrollTop = diagram.scrollHeight;
}

function move(by) {
  slider.value = slider.valueAsNumber + by;
  sides.forEach((side) => showSide(side, slider.valueAsNumber));
  stepper.querySelector("output").value = `Step ${slider.value} of ${slider.max}`;
}

function skip() {
  const next = keySteps.find((step) => step > slider.valueAsNumber);
  if (next) move(next - slider.valueAsNumber);
}

if (sides.length) {
  slider.max = Math.max(...sides.map((side) => side.querySelectorAll(".diagram li").length));
  slider.addEventListener("input", () => move(0));
  for (const button of stepper.querySelectorAll("[data-move]")) {
    button.addEventListener("click", () => move(Number(button.dataset.move)));
  }
  document.getElementById("skip").addEventListener("click", skip);
  // A presenter's clicker sends Page Up and Page Down.
  document.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 }[event.key];
    if (!by || event.altKey || event.metaKey || event.target.matches("select, input")) return;
    event.preventDefault();
    move(by);
  });
  stepper.hidden = false;
  move(0);
}

// The story belongs to the choice that was run, so it is put away while the form says another.
const choosing = document.querySelector("form.choosing");
const choice = () => String(new URLSearchParams(new FormData(choosing)));
choosing.reset();
const wasRun = choice();

function showOnlyWhatIsChosen() {
  const chosen = choice() === wasRun;
  document.getElementById("not-run").hidden = chosen;
  document.getElementById("story").hidden = !chosen;
  stepper.hidden = !(chosen && sides.length);
}

// A fault belongs to one scenario of one lesson, so another choice of either drops it.
choosing.addEventListener("change", ({ target }) => {
  if (target.name === "lesson" || target.name === "scenario") choosing.elements.fault.value = "";
  if (target.name === "lesson") choosing.elements.scenario.value = "";
  showOnlyWhatIsChosen();
});

// Back brings the old story, and the browser would keep the newer choice beside it.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) choosing.reset();
  showOnlyWhatIsChosen();
});

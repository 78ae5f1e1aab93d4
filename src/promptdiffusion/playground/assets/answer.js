// Gradio runs this once for each answer's area, and gives it `element`, `trigger` and `watch`.
const PLAY_MILLISECONDS = 7000;
const one = (selector) => element.querySelector(selector);
const all = (selector) => [...element.querySelectorAll(selector)];
let timer;

function showStep(shown) {
  const steps = all("[data-place]");
  const path = steps.slice(0, shown + 1).map((step) => step.dataset.place);
  steps.forEach((step, number) => step.classList.toggle("current", number === shown));
  one("polyline").setAttribute("points", path.join(" "));
  one(".plan").setAttribute("transform", `translate(${path.at(-1)})`);
  one("[type=range]").value = shown;
}

function pause() {
  clearInterval(timer);
  timer = null;
  one("[data-play]")?.replaceChildren("Play");
}

function play() {
  const slider = one("[type=range]");
  const last = Number(slider.max);
  showStep(slider.valueAsNumber % last);
  one("[data-play]").replaceChildren("Pause");
  timer = setInterval(() => {
    showStep(slider.valueAsNumber + 1);
    if (slider.valueAsNumber === last) pause();
  }, Math.min(PLAY_MILLISECONDS / last, 900));
}

function copy(button) {
  // `navigator.clipboard` is missing when the page is served to another machine without TLS.
  const put = (event) => {
    event.clipboardData.setData("text/plain", button.dataset.copy);
    event.preventDefault();
  };
  document.addEventListener("copy", put, { once: true });
  document.execCommand("copy");
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

element.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-play]")) (timer ? pause : play)();
  if (target.matches("[data-save]")) trigger("submit", { kept: all(":checked").map((box) => Number(box.value)) });
});

element.addEventListener("input", ({ target }) => {
  if (target.type !== "range") return;
  pause();
  showStep(target.valueAsNumber);
});

watch("value", () => {
  pause();
  if (one(".map")) play();
  element.scrollIntoView({ block: "nearest" });
});

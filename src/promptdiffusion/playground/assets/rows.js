// Gradio gives this `element` and `props`, whose value is a list of [field, value].
const list = element.querySelector("fieldset > div");
const cellsOf = (row) => [...row.querySelectorAll("textarea")];
const report = () => (props.value = [...list.children].map((row) => cellsOf(row).map((cell) => cell.value)));

function add(pair) {
  const row = element.querySelector("template").content.firstElementChild.cloneNode(true);
  cellsOf(row).forEach((cell, column) => (cell.value = pair[column]));
  return list.appendChild(row);
}

props.value.forEach(add);
element.addEventListener("input", report);
element.addEventListener("click", ({ target }) => {
  if (target.matches("[data-add]")) cellsOf(add(["", ""]))[0].focus();
  if (target.matches("[data-remove]")) target.parentElement.remove();
  report();
});

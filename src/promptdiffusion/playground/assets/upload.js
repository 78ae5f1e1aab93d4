// Gradio gives this `element` and `props`. The value is the file's name and, unless it is too large, its content.
const chooser = element.querySelector("input");

chooser.addEventListener("change", () => {
  const [file] = chooser.files;
  const isTooLarge = file?.size > Number(chooser.dataset.mostBytes);
  element.querySelector(".error").hidden = !isTooLarge;
  props.value = file ? { name: file.name } : "";
  if (!file || isTooLarge) return;
  const reader = new FileReader();
  reader.onload = () => (props.value = { name: file.name, base64: reader.result.split(",")[1] ?? "" });
  reader.readAsDataURL(file);
});

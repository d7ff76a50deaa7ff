// The host closes its modal unasked: by Cancel, the cross, Escape and a click beside it.
// Its hook for that is an extension, which it does not load while the plugin is off.
import { dialog } from "./dialog.js";

/** Gives the function that ends it. */
export function askBeforeLeaving(root, isEdited) {
  const watch = new AbortController();
  let pressed;

  function leaves({ type, key, target }, modal) {
    if (type === "mouseup") return target === modal && pressed === modal;
    if (type === "click") return modal.contains(target.closest(".btn-cancel, .modal-close"));
    const isOnTop = modal === [...document.querySelectorAll(".modal.show")].at(-1);
    return key === "Escape" && isOnTop && !dialog.question;
  }

  async function ask(event) {
    const modal = root.closest(".modal");
    if (!(modal && leaves(event, modal) && isEdited())) return;
    event.stopPropagation();
    event.preventDefault();
    if (!(await dialog.ask({ title: "Discard your changes?", text: "They are not saved.", yes: "Discard", no: "Keep editing" }))) return;
    watch.abort();
    modal.querySelector(".btn-cancel").click();
  }

  const options = { capture: true, signal: watch.signal };
  addEventListener("mousedown", ({ target }) => (pressed = target), options);
  for (const type of ["click", "mouseup", "keydown"]) addEventListener(type, ask, options);
  return () => watch.abort();
}

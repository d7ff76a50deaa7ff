// As in Agent Zero, a message is HTML.
function toast(message) {
  document.getElementById("toasts").insertAdjacentHTML("beforeend", `<div class="toast-message">${message}</div>`);
}

export { toast as toastFrontendError, toast as toastFrontendSuccess };

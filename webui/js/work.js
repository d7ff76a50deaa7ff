// Work that the user has started: its progress bar, and the toast that says how it ended.
import { createStore } from "/js/AlpineStore.js";
import { toastFrontendError, toastFrontendSuccess } from "/components/notifications/notification-store.js";
import { page } from "./page.js";

// The host renders a toast as HTML.
const asHtml = (text) => Object.assign(document.createElement("p"), { textContent: text }).innerHTML;

// In this browser only: a message may quote a file or a memory.
const toast = (show, text, seconds) => show(asHtml(text), "Memory Hardening", seconds, "", undefined, true);

/** For a list that reloads by itself, so only the first failure in a row is told. */
export function loadFailed(list, what, error) {
  if (!list.failed) toast(toastFrontendError, `The ${what} could not be loaded: ${error.message}`, 15);
  list.failed = true;
}

export const work = createStore("mhWork", {
  jobs: [],

  /** Gives the task's answer, or {ok: false, error}. A second press while it runs is refused. With `quiet`, the caller shows the answer. */
  async run(label, task, { quiet } = {}) {
    if (this.jobs.some((job) => job.label === label)) {
      const error = `Not started, because "${label}" is still running. Try again when it has ended.`;
      toast(toastFrontendError, error, 15);
      return { ok: false, error };
    }
    this.jobs.push({ label, share: null });
    try {
      const answer = await task(this.jobs.at(-1));
      if (answer?.message && !quiet) toast(toastFrontendSuccess, answer.message, 5);
      return { ok: true, ...answer };
    } catch (error) {
      toast(toastFrontendError, error.message, 15);
      return { ...error.answer, ok: false, error: error.message };
    } finally {
      this.jobs = this.jobs.filter((job) => job.label !== label);
      page.refresh(); // It may not be polling.
    }
  },
});

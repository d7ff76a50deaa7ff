// One question at a time: {title, text, yes, lists: [{title, count, memories}], option, log}. Without `yes` it only tells.
import { createStore } from "/js/AlpineStore.js";

let settle = () => {};

export const dialog = createStore("mhDialog", {
  question: null,
  opted: false,

  ask(question) {
    this.answer(false);
    this.question = question;
    this.opted = false;
    return new Promise((resolve) => (settle = resolve));
  },

  answer(yes) {
    this.question = null;
    settle(yes);
  },
});

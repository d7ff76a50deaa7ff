// One question at a time: {title, text, yes, no, lists: [{title, count, memories}], option, log}. Without `yes` it only tells.
// A list with `choose` has a box for each memory, and `leftOut` holds the ids that the user unticked.
import { createStore } from "/js/AlpineStore.js";

let settle = () => {};

export const dialog = createStore("mhDialog", {
  question: null,
  opted: false,
  leftOut: [],

  ask(question) {
    this.answer(false);
    this.question = question;
    this.opted = false;
    this.leftOut = [];
    return new Promise((resolve) => (settle = resolve));
  },

  choose(id, chosen) {
    this.leftOut = chosen ? this.leftOut.filter((other) => other !== id) : [...this.leftOut, id];
  },

  answer(yes) {
    this.question = null;
    settle(yes);
  },
});

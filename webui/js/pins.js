// What is in every prompt of the Memories tab's store, and memories that could be.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { loadFailed, work } from "./work.js";

const EMPTY = { store: "default", now: null, suggested: [], text: "", failed: false };
const MAKERS = { agent: "pinned by the agent", merge: "rewritten by Agent Zero" };

let asked = 0;

export const pins = createStore("mhPins", {
  ...EMPTY,

  maker: (pin) => MAKERS[pin.by],

  close() {
    asked++;
    Object.assign(this, EMPTY);
  },

  async open() {
    const store = this.store;
    if (!(await this.load())) return;
    try {
      const { memories } = await post("pins", { action: "suggest", store });
      if (store === this.store) this.suggested = memories;
    } catch (error) {
      loadFailed(this, "suggestions", error);
    }
  },

  async load() {
    const number = ++asked;
    try {
      const now = await post("pins", { action: "list", store: this.store });
      if (number === asked) Object.assign(this, { now, failed: false });
      return true;
    } catch (error) {
      if (number === asked) loadFailed(this, "pins", error);
    }
  },

  async pinText() {
    const text = this.text;
    const ok = await this.change("Pinning", { action: "pin", store: this.store, text });
    if (ok && text === this.text) this.text = "";
  },

  pin({ id, store = this.store }, everywhere = false) {
    return this.change("Pinning", { action: "pin", store, id, everywhere });
  },

  unpin({ id, store, by }) {
    return this.change("Unpinning", { action: by === "agent" ? "undo" : "unpin", store, id });
  },

  answer({ id, store }, action) {
    return this.change("Pinning", { action, store, id });
  },

  async change(label, request) {
    const { ok } = await work.run(label, () => post("pins", request));
    await this.open();
    return ok;
  },
});

// The lines that the host's filter dropped, in every store.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { loadFailed, work } from "./work.js";

let asked = 0;

createStore("mhDropped", {
  lines: null,
  failed: false,

  close() {
    asked++;
    Object.assign(this, { lines: null, failed: false });
  },

  async load() {
    const number = ++asked;
    try {
      const { dropped } = await post("dropped", { action: "list" });
      if (number === asked) Object.assign(this, { lines: dropped, failed: false });
    } catch (error) {
      if (number === asked) loadFailed(this, "dropped lines", error);
    }
  },

  async answer({ id }, action) {
    await work.run(action === "keep" ? "Keeping" : "Dismissing", () => post("dropped", { action, id }));
    await this.load();
  },
});

// The items in Hindsight's outbox.
import { createStore } from "/js/AlpineStore.js";
import { actions } from "./actions.js";
import { post } from "./api.js";

const BUTTONS = {
  retry: { label: "Retry" },
  move: { label: "Move", confirm: "The item goes to the server and bank that its settings name now." },
  drop: { label: "Drop", confirm: "The item is deleted, and Hindsight never gets it." },
};

createStore("mhOutbox", {
  items: null,
  next: null,
  error: "",

  async load(after = 0) {
    try {
      const { items, next_after } = await post("hindsight", { action: "list", after });
      Object.assign(this, { items: after ? [...this.items, ...items] : items, next: next_after, error: "" });
    } catch (error) {
      this.error = error.message;
    }
  },

  async change(action, { id }) {
    await actions.press({ ...BUTTONS[action], route: "hindsight", body: { action, ids: [id] } });
    await this.load();
  },
});

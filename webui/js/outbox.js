// The items in Hindsight's outbox.
import { createStore } from "/js/AlpineStore.js";
import { actions } from "./actions.js";
import { post } from "./api.js";
import { loadFailed } from "./work.js";

const PAGE = 50;
const MOST = 500;
const BUTTONS = {
  retry: () => ({ label: "Retry" }),
  move: (what) => ({ label: "Move", confirm: `This sends ${what} to the server and bank that the saved settings name now, if that is another place.` }),
  drop: (what) => ({ label: "Drop", confirm: `This deletes ${what} from the outbox. What Hindsight has not received by now, it never gets.` }),
};

createStore("mhOutbox", {
  state: "",
  items: null,
  limit: PAGE,
  more: false,
  failed: false,

  get canShowMore() {
    return this.more && this.limit < MOST;
  },

  /** Without a state, every item. */
  show(state) {
    Object.assign(this, { state, items: null, limit: PAGE, more: false, failed: false });
    return this.load();
  },

  async load() {
    const { state, limit } = this;
    try {
      const { items, next_after } = await post("hindsight", { action: "list", state, limit });
      if (state === this.state) Object.assign(this, { items, more: next_after !== null, failed: false });
    } catch (error) {
      loadFailed(this, "outbox", error);
    }
  },

  showMore() {
    this.limit = Math.min(MOST, 2 * this.limit);
    return this.load();
  },

  async change(action, items) {
    const button = BUTTONS[action](items.length === 1 ? "the item" : `${items.length} items`);
    const lists = [{ title: "Items", count: items.length, memories: items.slice(0, PAGE).map(({ preview }) => ({ text: preview })) }];
    await actions.press({ ...button, lists, route: "hindsight", body: { action, ids: items.map(({ id }) => id) } });
    await this.load();
  },
});

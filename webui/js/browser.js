// The Memories tab: one store's memories a page at a time, and its review. Its pins are in pins.js.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { chatName, number, time } from "./format.js";
import { page } from "./page.js";
import { pins } from "./pins.js";
import { loadFailed, work } from "./work.js";

const PAGE = 20;
const VIEWS = { browse: "Browse", pins: "Pins", review: "Review", dropped: "Dropped" };
const REVIEW_POLL_MS = 700;
const EMPTY = { typed: "", query: "", offset: 0, list: null, review: null, opened: null, last: null, failed: false };

let asked = 0;
let timer;

export const browser = createStore("mhBrowser", {
  ...EMPTY,
  views: VIEWS,

  get isUsable() {
    // Only `default` is offered before it exists.
    return Boolean(page.now?.ledger && (pins.store !== "default" || page.now.stores.some(({ name }) => name === "default")));
  },

  get isPaged() {
    return page.view === "browse" || page.view === "review";
  },

  get destinations() {
    return pins.now?.destinations.filter((name) => name !== pins.store) ?? [];
  },

  /** Where the page is in the list, for the view that is shown. */
  get paging() {
    const [items, more, of] = page.view === "review"
      ? [this.review?.proposals, this.offset + PAGE < this.review?.count, this.review?.count]
      : [this.list?.memories, this.list?.more, !this.query && this.list?.total];
    if (!items?.length) return null;
    const range = `${number(this.offset + 1)}–${number(this.offset + items.length)}`;
    return { more, text: of ? `${range} of ${number(of)}` : `Matches ${range}` };
  },

  facts({ id, area, source, chat, saved, edited, recalled_at }) {
    const recalled = recalled_at ? `last recalled ${time(recalled_at)}` : "not recalled yet";
    const dates = [saved && `saved ${saved.slice(0, 10)}`, edited && `edited ${edited.slice(0, 10)}`];
    return [area, chat ? `${source} (${chatName(chat)})` : source, ...dates, recalled, `id ${id}`].filter(Boolean).join(" · ");
  },

  close() {
    asked++;
    clearTimeout(timer);
    Object.assign(this, EMPTY);
    pins.close();
  },

  select(store) {
    Object.assign(this, { ...EMPTY, typed: this.typed, query: this.query });
    Object.assign(pins, { store, suggested: [] });
    return this.open();
  },

  find(store, words) {
    Object.assign(this, { typed: words, query: words });
    page.show("memories", "browse");
    return this.select(store);
  },

  open() {
    Object.assign(this, { offset: 0, opened: null });
    return Promise.all([page.view === "pins" ? pins.open() : pins.load(), this.load()]);
  },

  async load(action = page.view === "review" ? "proposals" : "list") {
    const mine = ++asked;
    clearTimeout(timer);
    if (page.tab !== "memories" || !this.isPaged || !this.isUsable) return;
    try {
      const answer = await post("memories", { action, store: pins.store, query: this.query, offset: this.offset, limit: PAGE });
      if (mine !== asked) return;
      if (this.offset && !(answer.memories ?? answer.proposals)?.length) return this.turn(-1);
      Object.assign(this, { [action === "list" ? "list" : "review"]: answer, failed: false });
      if (answer.state === "running") timer = setTimeout(() => this.load(), REVIEW_POLL_MS);
    } catch (error) {
      if (mine === asked) loadFailed(this, "memories", error);
    }
  },

  search() {
    Object.assign(this, { query: this.typed.trim(), offset: 0, opened: null });
    return this.load();
  },

  turn(pages) {
    Object.assign(this, { offset: Math.max(0, this.offset + pages * PAGE), opened: null });
    return this.load();
  },

  startReview() {
    Object.assign(this, { offset: 0, failed: false });
    return this.load("review");
  },

  /** The list shows only the two ends of a long text. */
  async beginEdit({ id }) {
    const { ok, memory } = await work.run("Opening", () => post("memories", { action: "get", store: pins.store, id }));
    if (ok) this.opened = { action: "edit", id, text: memory.text, was: memory.text };
  },

  beginMove({ id }) {
    this.opened = { action: "move", id, to: this.destinations[0] };
  },

  async submit() {
    if (await this.change(this.opened.action === "edit" ? "Saving" : "Moving", this.opened)) this.opened = null;
  },

  remove({ id }) {
    return this.change("Deleting", { action: "delete", id });
  },

  async togglePin({ id, pinned }) {
    this.last = null; // Its Undo would be taken for this one's.
    await work.run(pinned ? "Unpinning" : "Pinning", () => post("pins", { action: pinned ? "unpin" : "pin", store: pins.store, id }));
    await Promise.all([this.load(), pins.load()]);
  },

  keep({ key }, memory) {
    return this.change("Keeping", { action: memory ? "keep_one" : "keep_all", proposal: key, id: memory?.id });
  },

  async change(label, request) {
    const answer = await work.run(label, () => post("memories", { ...request, store: pins.store }), { quiet: true });
    if (answer.ok) this.last = answer;
    await Promise.all([this.load(), pins.load()]); // A move can begin a store.
    return answer.ok;
  },

  async undo() {
    const { undo } = this.last;
    const { ok } = await work.run("Undoing", async () => {
      // Of a move, the copy goes only once the original is back.
      for (const [route, body] of undo) {
        const { skipped } = await post(route, body);
        if (skipped?.length) throw new Error("The memory has changed again since, so it was left as it is.");
      }
      return { message: "Undone." };
    });
    if (ok) this.last = null;
    await this.load();
  },
});

// "Why wasn't this recalled?": a trial recall, and the fate of one memory in it.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { page } from "./page.js";
import { form } from "./settings.js";
import { work } from "./work.js";

export const explain = createStore("mhExplain", {
  question: "",
  store: "",
  memory: "",
  answer: null,

  get stores() {
    return (page.now?.stores ?? []).map(({ name }) => name);
  },

  get chosenStore() {
    return [this.store, "default"].find((name) => this.stores.includes(name)) ?? this.stores[0] ?? "default";
  },

  /** The feature whose setting the advice names. The Memory plugin's settings have no card here. */
  cardOf({ setting }) {
    return form.features.find((feature) => [feature.switch, ...feature.settings].some((field) => field?.key === setting))?.id;
  },

  close() {
    Object.assign(this, { question: "", store: "", memory: "", answer: null });
  },

  async ask(changes = {}) {
    Object.assign(this, changes);
    const request = { action: "explain", question: this.question, store: this.chosenStore, memory: this.memory };
    const answer = await work.run("Trying the recall", () => post("dashboard", request));
    this.answer = answer.ok ? answer : null;
    requestAnimationFrame(() => document.getElementById("mh-explain")?.scrollIntoView({ block: "start" }));
  },

  async pin(memory) {
    const { ok } = await work.run("Pinning", () => post("pins", { action: "pin", store: this.answer.store, id: memory.id }));
    if (ok) await this.pick(memory);
  },

  pick({ id }) {
    return this.ask({ question: this.answer.question, store: this.answer.store, memory: id });
  },
});

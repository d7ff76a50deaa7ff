// What the buttons on problems, cards and the Troubleshoot tab do.
import { createStore } from "/js/AlpineStore.js";
import { download, post } from "./api.js";
import { browser } from "./browser.js";
import { CARD_ACTIONS, TEST_WITH_KEY } from "./card-actions.js";
import { dialog } from "./dialog.js";
import { page } from "./page.js";
import { form } from "./settings.js";
import { stores } from "./stores.js";
import { work } from "./work.js";

async function showImported({ message, scopes }) {
  await form.context?.loadSettings(); // Save would otherwise write the old values back.
  const skipped = scopes.flatMap(({ project, profile, skipped }) => {
    const scope = [project || "Global", profile].filter(Boolean).join(", ");
    return Object.entries(skipped).map(([key, why]) => ({ text: `${key} (${scope}): ${why}` }));
  });
  const lists = [{ title: "Left out", count: skipped.length, memories: skipped }];
  if (skipped.length) dialog.ask({ title: "Not every setting was imported", text: message, lists });
}

export const actions = createStore("mhActions", {
  outcomes: {},

  ofCard(feature) {
    return [...(CARD_ACTIONS[feature] ?? []), ...(this.outcomes[feature]?.keyWithheld ? [TEST_WITH_KEY] : [])];
  },

  /** A button as helpers/report/remedies.py describes it. Gives the route's answer, if one was asked. */
  async press({ label, route, body, confirm, lists, card, tab, view, store, memory, invalid_settings, quiet }) {
    if (card) return form.reveal(card);
    if (tab) return page.show(tab, view);
    if (memory) return browser.find(store, memory);
    if (store) {
      page.show("stores");
      return stores.select(store);
    }
    if (invalid_settings) {
      const text = "The scope on this page has no invalid value. Choose the project and profile that the file belongs to; saving them also replaces a file that cannot be read. A mistyped key is corrected in the file itself.";
      return void (form.revealInvalid() || dialog.ask({ title: "Not in this scope", text }));
    }
    if (confirm && !(await dialog.ask({ title: `${label}?`, text: confirm, lists, yes: label }))) return;
    const answer = await work.run(label, () => post(route, body), { quiet });
    if (answer.ok && body.action === "import_settings") await showImported(answer);
    return answer;
  },

  async pressOnCard(feature, action) {
    const { edition } = form;
    const scope = action.scoped ? { project: form.project, profile: form.profile } : {};
    const answer = await this.press({ ...action, body: { ...action.body, ...scope, ...(action.typed && form.connection) }, quiet: true });
    if (!answer || (action.scoped && edition !== form.edition)) return;
    delete this.outcomes[feature];
    if (answer.state) return; // The local server's or the reranker's, which its card keeps up to date.
    if ("log" in answer) return dialog.ask({ title: "Log", log: answer.log || "Nothing is logged yet." });
    const lines = [
      answer.error ?? answer.message ?? answer.health,
      answer.bank && `Bank: ${answer.bank}${answer.rule ? ` (${answer.rule})` : ""}.`,
      answer.healthy && answer.ingestion.message,
      action.scoped && !action.typed && form.isEdited && "This used the saved settings, not your changes.",
    ];
    const text = lines.filter(Boolean).join(" ");
    this.outcomes[feature] = { ok: answer.healthy ?? answer.ok, text, scoped: action.scoped, keyWithheld: answer.key_withheld };
    requestAnimationFrame(() => document.querySelector(`#mh-card-${feature} .mh-outcome`)?.scrollIntoView({ block: "nearest" }));
  },

  /** What was found for one scope and its values says nothing of others. */
  forgetScoped() {
    for (const [feature, { scoped }] of Object.entries(this.outcomes)) if (scoped) delete this.outcomes[feature];
  },

  breaker(action, { backend, scope }) {
    const confirm = action === "hold" && "No call goes through until you reset the breaker, so chats may go without memories.";
    return this.press({ label: confirm ? "Hold open" : "Reset", route: "dashboard", body: { action, backend, scope }, confirm });
  },

  drill(drill) {
    return this.press({ label: "Starting the drill", route: "dashboard", body: { action: "drill", ...drill } });
  },

  diagnostics() {
    return work.run("Gathering diagnostics", async () => {
      const { diagnostics } = await post("dashboard", { action: "diagnostics" });
      download("memory-hardening-diagnostics.json", [JSON.stringify(diagnostics, null, 2)]);
    });
  },
});

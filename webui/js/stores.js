// The Stores tab: each store's state, and the history of the one that is open.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { dialog } from "./dialog.js";
import { chatName, inOurZone, memories, number, time } from "./format.js";
import { loadFailed, work } from "./work.js";

const PAGE = 20;
const STATES = [
  ["damage", "bad", "damaged"],
  ["read_only", "bad", "read-only"],
  ["mass_loss", "bad", "memories vanished"],
  ["archived", "quiet", "archived"],
  ["reindex", "accent", "changing model"],
  ["refused_ids", "bad", "a text is refused"],
  ["waiting_for_vectors", "warn", "waiting for vectors"],
];

export const stores = createStore("mhStores", {
  name: null,
  changes: null,
  hasOlder: false,
  failed: false,

  health(store) {
    const [, tone, text] = STATES.find(([key]) => store[key]?.length ?? store[key]) ?? ["", "good", "healthy"];
    return { tone, text };
  },

  summary({ id, at, added_count: added, removed_count: removed, chat, note }) {
    const named = note.replace(/(?<=^undo of )chat (.+)/, (_, undone) => chatName(undone));
    const parts = [`change ${id}`, time(at), added && `${number(added)} added`, removed && `${number(removed)} removed`, chat && chatName(chat), named];
    return parts.filter(Boolean).join(" · ");
  },

  select(name) {
    Object.assign(this, { name, changes: null, hasOlder: false, failed: false });
    if (name) this.load();
  },

  async load(before = null) {
    const store = this.name;
    try {
      const { changes } = await post("stores", { action: "history", store, limit: PAGE, before });
      if (store !== this.name) return;
      Object.assign(this, { changes: before ? [...this.changes, ...changes] : changes, hasOlder: changes.length === PAGE, failed: false });
    } catch (error) {
      if (store === this.name) loadFailed(this, "history", error);
    }
  },

  /** Runs work that changes a store, and then shows the store as it is. */
  async change(label, task) {
    const answer = await work.run(label, task);
    if (this.name) await this.load();
    return answer;
  },

  repair(store) {
    return this.change("Repairing", () => post("dashboard", { action: "repair", store }));
  },

  undo: (change) => goBack("Undo this change?", "Undo", { action: "undo", change: change.id }),
  undoChat: ({ chat }) => goBack("Undo what this chat added?", "Undo", { action: "undo_chat", chat }),
  restore: (moment) => goBack(`Restore to ${time(moment)}?`, "Restore", { action: "restore", time: moment }),
  /** Rows show whole seconds, so a typed time stands for the end of its second. */
  restoreTyped: (typed) => stores.restore(Date.parse(typed) / 1000 + 0.999998),

  async purge(ids) {
    const store = this.name;
    const { ok, live, earlier, unknown } = await work.run("Preparing a preview", () => post("dashboard", { action: "held", store, ids }));
    if (!ok) return;
    const list = (title, { count, texts }) => ({ title, count, memories: texts.map((text) => ({ text })) });
    const lists = [list("In use now", live), list("Only in the history", earlier), list("Ids not found", { count: unknown.length, texts: unknown })];
    const question = live.count + earlier.count
      ? { title: "Purge for good?", text: "This text is erased from the store, its history and whatever waits to be memorized or sent. It cannot be undone.", yes: "Purge" }
      : { title: "Nothing to purge", text: "Neither the store nor its history holds such a memory." };
    if (!(await dialog.ask({ ...question, lists }))) return;
    await this.change("Purging", async () => {
      const { purged, holders } = await post("stores", { action: "purge", store, ids });
      return tell(`Purged ${memories(purged.length)}.`, holders);
    });
  },

  async scanForSecrets() {
    const store = this.name;
    const scan = async (action, more) => {
      const found = (await post("secret_scan", { action, store, ...more })).stores[store];
      if (found.error) throw new Error(found.error);
      return found;
    };
    const { ok, count, found } = await work.run("Scanning for secrets", () => scan("scan"));
    if (!ok) return;
    const question = count
      ? { title: "Mask these secrets?", text: "The memories and their history stay, as shown here, and the secrets are erased for good. Untick those to leave as they are.", yes: "Mask them" }
      : { title: "No secret found", text: "Neither the memories nor their history hold one." };
    if (!(await dialog.ask({ ...question, lists: [{ title: "With a secret", count, memories: found, choose: true }] }))) return;
    const leave_out = [...dialog.leftOut];
    await this.change("Masking secrets", async () => {
      const { count, holders } = await scan("clean", { leave_out });
      return tell(count ? "The secrets are masked." : "Nothing was masked.", holders);
    });
  },
});

/** What the user still has to see to must not pass by in a toast. */
function tell(message, holders) {
  if (!holders.length) return { message };
  const lists = [{ title: "What still holds it", count: holders.length, memories: holders.map(({ advice }) => ({ text: advice })) }];
  dialog.ask({ title: "Copies remain", text: message, lists });
}

async function goBack(title, yes, request) {
  const body = { ...request, store: stores.name };
  const preview = () => post("stores", { ...body, preview: true }).catch((error) => Promise.reject(new Error(inOurZone(error.message))));
  const plan = await work.run("Preparing a preview", preview);
  if (!plan.ok) return;
  const changes = plan.restored_count + plan.removed_count > 0;
  const skipped = plan.skipped.length ? ` Left alone, because they changed again since: ${memories(plan.skipped.length)}.` : "";
  const lists = [
    { title: "To bring back", count: plan.restored_count, memories: plan.restored },
    { title: "To remove", count: plan.removed_count, memories: plan.removed },
  ];
  const text = (changes ? "It enters the history, so you can take it back." : "That would change nothing.") + skipped;
  if (!(await dialog.ask({ title, text, lists, yes: changes && yes }))) return;
  await stores.change(yes, async () => {
    const done = await post("stores", body);
    return { message: `Brought back ${memories(done.restored_count)}, and removed ${number(done.removed_count)}.` };
  });
}

// The snapshots in a folder, and restoring one after a preview.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { dialog } from "./dialog.js";
import { memories, number, time } from "./format.js";
import { page } from "./page.js";
import { work } from "./work.js";

const total = (stores, key) => stores.reduce((sum, store) => sum + store[key], 0);
const failures = (stores) => stores.filter(({ error }) => error).map(({ store, error }) => `${store} cannot be restored: ${error}`);

function question({ stores, notes, outbox_items }, at) {
  const lists = stores.flatMap((found) => [
    { title: `Come back to ${found.store}`, count: found.restored_count, memories: found.restored },
    { title: `Edited since in ${found.store}, and put back like this`, count: found.reverted_count, memories: found.reverted },
    { title: `Files of ${found.store}`, count: found.files.length, memories: found.files.map((text) => ({ text })) },
  ]);
  const changes = outbox_items || lists.some(({ count }) => count) || stores.some(({ history }) => history);
  const lines = [
    changes ? "Memories that were added since stay. Each store's history can undo this." : "There is nothing to bring back.",
    outbox_items && `Hindsight's outbox gets back up to ${number(outbox_items)} waiting items.`,
    ...failures(stores),
    ...notes,
  ];
  return { title: `Restore the snapshot of ${time(at)}?`, text: lines.filter(Boolean).join(" "), lists, yes: changes && "Restore" };
}

createStore("mhBackups", {
  typed: "",
  path: "",
  found: null,
  error: "",

  /** Without a path, the folder in the saved settings. */
  async show(path = this.path) {
    this.path = path;
    try {
      const found = await post("backups", { action: "list", path });
      if (path === this.path) Object.assign(this, { found, error: "" });
    } catch (error) {
      if (path === this.path) Object.assign(this, { found: null, error: error.message });
    }
  },

  summary: ({ stores }) => memories(Object.values(stores).reduce((sum, count) => sum + count, 0)),

  async restore({ snapshot, at }, store) {
    const request = { action: "restore", path: snapshot, store: store || null };
    const preview = await work.run("Reading the snapshot", () => post("backups", { ...request, preview: true }));
    if (!preview.ok || !(await dialog.ask(question(preview, at)))) return;
    await work.run("Restoring", async () => {
      const { stores } = await post("backups", request);
      const message = `Restored ${memories(total(stores, "restored_count") + total(stores, "reverted_count"))}.`;
      if (failures(stores).length) throw new Error([message, ...failures(stores)].join(" "));
      return { message };
    });
    await page.checkStores();
  },
});

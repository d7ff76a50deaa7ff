// Export, import and migration of one store.
import { createStore } from "/js/AlpineStore.js";
import { answerOf, download, post, send } from "./api.js";
import { dialog } from "./dialog.js";
import { memories, number } from "./format.js";
import { stores } from "./stores.js";
import { work } from "./work.js";

const NEWLINE = 10;

function upload(file, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) body.append(name, value);
  return post("import_memories", body);
}

createStore("mhTransfer", {
  save(store) {
    return work.run(`Exporting ${store}`, async (job) => {
      const response = await send("export_memories", { store });
      const total = response.headers.get("X-Memory-Count");
      if (total === null) return answerOf(response);
      const reader = response.body.getReader();
      const parts = [];
      let lines = 0;
      for (let part; (part = (await reader.read()).value); ) {
        parts.push(part);
        lines += part.reduce((count, byte) => count + (byte === NEWLINE), 0);
        job.share = Math.min(1, lines / Math.max(1, total));
      }
      download(`memories-${store.replaceAll("/", "-")}.jsonl`, parts);
      return { message: `Exported ${memories(lines)} of ${store} alone. A backup saves every store.` };
    });
  },

  async load(store, file, dates = "") {
    if (!file) return;
    const plan = await work.run(`Checking ${file.name}`, () => upload(file, { store, dates, preview: true }));
    if (!plan.ok) return;
    if (plan.ambiguous_date) {
      const { line, written } = plan.ambiguous_date;
      const text = `Line ${line} has the date ${written}, which can be read in two ways. Unless you tick the box, the month comes first.`;
      if (!(await dialog.ask({ title: "Day or month first?", text, option: "The day comes first, as in 31/12/2026", yes: "Continue" }))) return;
      return this.load(store, file, dialog.opted ? "day-first" : "month-first");
    }
    const text = [
      plan.warning,
      `New: ${memories(plan.added)}. Already here: ${number(plan.unchanged)}.`,
      plan.merged && `Repeats in the file, merged: ${number(plan.merged)}.`,
      plan.undated && `Without a date in the file: ${memories(plan.undated)}.`,
      plan.redacted && `Secrets are masked in ${memories(plan.redacted)}.`,
      plan.pinned && `Pinned, and so in every prompt of this store: ${memories(plan.pinned)}.`,
      "An import is one change, which you can undo.",
    ].filter(Boolean).join(" ");
    const list = (title, count, texts) => ({ title, count, memories: texts.map((text) => ({ text })) });
    const lists = [list("New", plan.added, plan.texts.added), list("In another version in the file", plan.kept, plan.texts.differing)];
    const option = plan.kept && `Also replace ${memories(plan.kept)} that the file has in another version`;
    if (!(await dialog.ask({ title: `Import ${file.name}?`, text, lists, option, yes: (plan.added || plan.kept) && "Import" }))) return;
    await stores.change(`Importing ${file.name}`, async () => {
      const done = await upload(file, { store, dates, replace: dialog.opted });
      return { message: `Imported ${memories(done.added + done.replaced)}.` };
    });
  },

  async migrate(store) {
    const { ok, healthy, health, bank, server } = await work.run("Finding the bank", () => post("project_memory", { action: "status", store }));
    if (!ok) return;
    if (!healthy) return dialog.ask({ title: "Hindsight is not ready", text: `${health} Its card under Features sets up the connection.` });
    const text = `The memories are copied to the bank ${bank} at ${server}, which runs its model on each. The store stays as it is, and a second run skips what was copied.`;
    const option = "Only count what would be copied";
    if (!(await dialog.ask({ title: `Migrate ${store} to Hindsight?`, text, option, yes: "Migrate" }))) return;
    await stores.change("Starting the migration", () => post("project_memory", { action: "migrate", store, dry_run: dialog.opted }));
  },

  cancelMigration() {
    return stores.change("Cancelling the migration", () => post("project_memory", { action: "migrate_cancel" }));
  },
});

// The cards' settings. They live in the host's own form, and leave through its Save.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { dialog } from "./dialog.js";
import { page } from "./page.js";
import { fromInput, isOn, toText } from "./values.js";
import { loadFailed, work } from "./work.js";

const SECRET_PLACES = {
  file: "A key is saved in the settings file. Type it again to move it to the secrets store.",
  environment: "A key is set by an environment variable, which wins over one typed here.",
  project: "A key is stored in this project's secrets.",
  global: "A key is stored in the global secrets.",
  "": "No key is set.",
};

const fieldsOf = (feature) => [feature.switch, ...feature.settings].filter(Boolean);

export const form = createStore("mhSettings", {
  context: null,
  groups: [],
  global: {},
  secrets: {},
  invalid: {},
  typed: {}, // Keys. They never enter the host's form, which is saved as plain text.
  expanded: {},
  search: "",
  failed: false,

  get features() {
    return this.groups.flatMap((group) => group.features);
  },

  get project() {
    return this.context?.projectName ?? "";
  },

  open(context) {
    this.context = context;
    const save = context.save.bind(context);
    context.save = async () => {
      try {
        await this.prepareSave();
      } catch (error) {
        context.error = `Nothing was saved. ${error.message}`;
        return;
      }
      await save();
    };
    this.load();
  },

  close() {
    Object.assign(this, { context: null, groups: [], invalid: {}, typed: {}, expanded: {}, search: "" });
  },

  async load() {
    Object.assign(this, { typed: {}, failed: false });
    try {
      const { groups, global, secrets } = await post("dashboard", { action: "catalog", project: this.project });
      Object.assign(this, { groups, global, secrets });
    } catch (error) {
      loadFailed(this, "features", error);
    }
    this.validate();
  },

  /** While typing. A request that fails is made again, and reported, by Save. */
  validate() {
    this.check().catch(() => {});
  },

  async check() {
    const settings = this.context.settings;
    const sent = JSON.stringify(settings);
    const { invalid } = await post("dashboard", { action: "validate", settings });
    if (sent === JSON.stringify(this.context?.settings)) this.invalid = invalid;
  },

  async prepareSave() {
    await this.check();
    if (this.revealInvalid()) throw new Error("Mend the settings that are marked in red.");
    const { settings } = this.context;
    for (const { key, control } of this.features.filter((feature) => !this.locked(feature)).flatMap(fieldsOf).filter((field) => field.secret)) {
      const value = control === "secret" ? this.typed[key]?.trim() : settings[key];
      if (!value || !Object.keys(value).length) continue;
      try {
        settings[key] = (await post("dashboard", { action: "store_secret", key, value, project: this.project })).setting;
      } catch (error) {
        this.invalid[key] = error.message;
        this.revealInvalid();
        throw error;
      }
    }
  },

  locked(feature) {
    return feature.process_wide && Boolean(this.project || this.context?.agentProfileKey);
  },

  value(feature, field) {
    return (this.locked(feature) ? this.global : this.context?.settings)?.[field.key] ?? field.default;
  },

  isOn(feature, field) {
    return isOn(this.value(feature, field));
  },

  text(feature, field) {
    return toText(this.value(feature, field));
  },

  set(field, input) {
    this.context.settings[field.key] = fromInput(field.control, input);
  },

  flaws(feature) {
    return this.locked(feature) ? [] : fieldsOf(feature).filter(({ key }) => this.invalid[key]);
  },

  matches(feature) {
    const words = [feature.title, feature.purpose, ...fieldsOf(feature).map(({ key }) => key)];
    const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();
    return plain(words.join(" ")).includes(plain(this.search));
  },

  reveal(id) {
    page.show("features");
    this.search = "";
    this.expanded[id] = true;
    requestAnimationFrame(() => {
      const card = document.getElementById(`mh-card-${id}`);
      card?.scrollIntoView({ block: "start" });
      card?.querySelector("[aria-expanded]").focus({ preventScroll: true });
    });
  },

  revealInvalid() {
    const flawed = this.features.filter((feature) => this.flaws(feature).length);
    for (const feature of flawed.reverse()) this.reveal(feature.id);
    return flawed.length > 0;
  },

  secretPlace({ key }) {
    return SECRET_PLACES[this.context?.settings[key] ? "file" : this.secrets[key]];
  },

  canRemove({ key }) {
    return Boolean(this.context?.settings[key]) || this.secrets[key] === (this.project ? "project" : "global");
  },

  async removeSecret({ key }) {
    const inFile = this.context.settings[key];
    const text = inFile ? "It leaves the settings file when you save." : "It leaves the secrets store at once.";
    if (!(await dialog.ask({ title: "Remove the key?", text, yes: "Remove" }))) return;
    if (inFile) {
      this.context.settings[key] = "";
      return;
    }
    await work.run("Removing the key", () => post("dashboard", { action: "store_secret", key, value: "", project: this.project }));
    await this.load();
  },
});

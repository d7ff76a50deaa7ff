// The cards' settings. They live in the host's own form, and leave through its Save.
// In a project or profile that form holds the scope's own values alone, and the rest show as inherited.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { dialog } from "./dialog.js";
import { askBeforeLeaving } from "./leaving.js";
import { page } from "./page.js";
import { fromInput, isOn, isSame, toText } from "./values.js";
import { loadFailed, work } from "./work.js";

const SECRET_PLACES = {
  file: "A key is saved in the settings file.",
  named: "A key is stored in the secrets, under a name that the settings give.",
  environment: "A key is set by an environment variable, which wins over one typed here.",
  project: "A key is stored in this project's secrets.",
  global: "A key is stored in the global secrets.",
  "": "No key is set.",
};

const MASK = "********";
const PAUSE_MS = 500;
const MEND = "Mend the settings that are marked in red.";
const ADDRESS = "hindsight_base_url";
const KEY = "hindsight_api_key";

export const fieldsOf = (feature) => [feature.switch, ...feature.settings].filter(Boolean);

let loading, pause, stopAsking;
let loads = 0;

export const form = createStore("mhSettings", {
  context: null,
  groups: [],
  global: {},
  secrets: {},
  saved: {},
  inherited: {},
  full: true, // The scope inherits nothing: it is the global one, or its file is a full copy.
  savedAddress: "",
  keyedHeirs: [], // Scopes that inherit the address, and would send their own key to a new one.
  loadedScope: null,
  edition: 0, // Grows with each keystroke, value and scope.
  invalid: {},
  typed: {}, // Keys. They never enter the host's form, which is saved as plain text.
  expanded: {},
  touched: {}, // Keys that stay in view once they have been marked.
  advanced: false,
  search: "",
  failed: false,

  get features() {
    return this.groups.flatMap((group) => group.features);
  },

  /** Those that this scope can set. */
  get fields() {
    return this.features.filter((feature) => !this.locked(feature)).flatMap(fieldsOf);
  },

  get project() {
    return this.context?.projectName ?? "";
  },

  get profile() {
    return this.context?.agentProfileKey ?? "";
  },

  get scoped() {
    return Boolean(this.project || this.profile);
  },

  get ready() {
    return this.loadedScope === `${this.project}/${this.profile}`;
  },

  get isEdited() {
    return Boolean(this.loadedScope) && (!isSame(this.context.settings, this.saved) || Object.values(this.typed).some(Boolean));
  },

  /** What the connection test is sent. */
  get connection() {
    const ours = this.fields.filter(({ key }) => key.startsWith("hindsight_"));
    return { settings: Object.fromEntries(ours.map((field) => [field.key, this.current(field)])), api_key: this.typed[KEY] };
  },

  open(context, root) {
    this.context = context;
    const { save, resetToDefault } = context;
    context.save = async () => {
      try {
        if (await this.prepareSave()) await save.call(context);
      } catch (error) {
        context.error = `Nothing was saved. ${error.message}`;
      }
    };
    context.resetToDefault = async () => {
      const before = context.settings;
      await resetToDefault.call(context);
      if (context.settings !== before && this.scoped) this.thin();
    };
    context.confirmDiscardUnsavedChanges = () => !this.isEdited || confirm("Your changes are not saved. Discard them?");
    stopAsking = askBeforeLeaving(root, () => this.isEdited);
    return this.load();
  },

  close() {
    stopAsking?.();
    clearTimeout(pause);
    loads++;
    Object.assign(this, { loadedScope: null, context: null, groups: [], invalid: {}, typed: {}, expanded: {}, advanced: false, search: "" });
  },

  /** The host's own answer is one file, and not even masked while the plugin is off. Ours replaces it. */
  load() {
    const number = ++loads;
    const { project, profile } = this;
    Object.assign(this, { loadedScope: null, invalid: {}, typed: {}, touched: {}, failed: false, edition: this.edition + 1 });
    loading = post("dashboard", { action: "catalog", project, profile }).then(
      ({ groups, global, secrets, own, inherited, full, keyed_heirs: keyedHeirs }) => {
        if (number !== loads) return;
        Object.assign(this.context, { settings: structuredClone(own), settingsSnapshotJson: JSON.stringify(own) });
        Object.assign(this, { groups, global, secrets, saved: own, inherited, full, keyedHeirs, loadedScope: `${project}/${profile}` });
        this.savedAddress = this.current(this.fields.find(({ key }) => key === ADDRESS));
      },
      (error) => number === loads && loadFailed(this, "features", error),
    );
    return loading;
  },

  changed() {
    this.edition++;
    this.validate();
  },

  /** While typing. A request that fails is made again, and reported, by Save. */
  validate() {
    clearTimeout(pause);
    pause = setTimeout(() => this.check().catch(() => {}), PAUSE_MS);
  },

  async check() {
    const settings = this.context.settings;
    const sent = JSON.stringify(settings);
    const { invalid } = await post("dashboard", { action: "validate", settings });
    if (sent !== JSON.stringify(this.context?.settings)) return;
    this.invalid = invalid;
    for (const key in invalid) this.touched[key] = true;
    if (!Object.keys(invalid).length && this.context.error?.endsWith(MEND)) this.context.error = null;
  },

  /** Whether to go on and save. */
  async prepareSave() {
    await loading;
    if (!this.ready) throw new Error("The settings are not loaded.");
    await this.check();
    if (this.revealInvalid()) throw new Error(MEND);
    if (!(await this.mayKeyFollow())) return false;
    const { settings } = this.context;
    for (const field of this.fields.filter(({ secret }) => secret)) {
      const { key, control } = field;
      const value = control === "secret" ? this.typed[key]?.trim() : settings[key];
      if (!value || !Object.keys(value).length) continue;
      try {
        this.put(field, (await post("dashboard", { action: "store_secret", key, value, project: this.project })).setting);
      } catch (error) {
        this.invalid[key] = error.message;
        this.revealInvalid();
        throw error;
      }
    }
    return true;
  },

  mayKeyFollow() {
    const { [ADDRESS]: address, [KEY]: named } = this.connection.settings;
    const isReplaced = this.typed[KEY]?.trim() && this.secrets[KEY] !== "environment";
    const ours = !isReplaced && (named || this.secrets[KEY]);
    const heirs = this.keyedHeirs;
    if (address === this.savedAddress || !(ours || heirs.length)) return true;
    const text = [
      ours && `From now on the saved API key goes to ${address}. If that server is not meant to have it, cancel and type its own key.`,
      heirs.length && `The keys of those listed here go to ${address}, since they inherit this address. To keep one away, cancel and give it an address of its own.`,
    ].filter(Boolean).join(" ");
    const lists = [{ title: "With a key of their own", count: heirs.length, memories: heirs.map((name) => ({ text: name })) }];
    return dialog.ask({ title: "Send the saved key to the new address?", text, lists, yes: "Save and send it" });
  },

  locked(feature) {
    return feature.process_wide && this.scoped;
  },

  current({ key, default: usual }) {
    const own = this.context?.settings ?? {};
    return (key in own || this.full ? own : this.inherited)[key] ?? usual;
  },

  value(feature, field) {
    return this.locked(feature) ? (this.global[field.key] ?? field.default) : this.current(field);
  },

  /** Two masks may hide different values. */
  differs(field) {
    const value = this.current(field);
    return !isSame(value, this.inherited[field.key]) || (field.key in this.saved && toText(value).includes(MASK));
  },

  overrides(feature, field) {
    if (!this.ready || !this.scoped || this.locked(feature)) return false;
    return this.full ? this.differs(field) : field.key in this.context.settings;
  },

  /** Changes no value, only where the others come from. */
  thin() {
    this.full = true;
    const known = new Set(this.features.flatMap(fieldsOf).map(({ key }) => key));
    const unknown = Object.entries(this.context.settings).filter(([key]) => !known.has(key) && !(key in this.inherited));
    const own = this.fields.filter((field) => this.differs(field)).map((field) => [field.key, this.current(field)]);
    this.context.settings = Object.fromEntries([...unknown, ...own]);
    this.full = false;
  },

  inherit({ key }) {
    if (this.full) this.thin();
    this.touched[key] = true;
    delete this.context.settings[key];
  },

  isOn(feature, field) {
    return isOn(this.value(feature, field));
  },

  text(feature, field) {
    return toText(this.value(feature, field));
  },

  /** Not under the user's fingers, where "1.0" would turn into "1". */
  fill(input, text) {
    if (input !== document.activeElement) input.value = text;
  },

  set(field, input) {
    this.put(field, fromInput(field.control, input));
  },

  put(field, value) {
    const own = value ?? field.default;
    if (!this.full && isSame(own, this.inherited[field.key])) this.inherit(field);
    else this.context.settings[field.key] = own;
  },

  flaws(feature) {
    return this.locked(feature) ? [] : fieldsOf(feature).filter(({ key }) => this.invalid[key]);
  },

  reveal(id) {
    this.expanded[id] = true;
    this.scrollTo(`#mh-card-${id}`, "start");
  },

  revealInvalid() {
    const [first] = this.features.flatMap((feature) => this.flaws(feature));
    if (first) this.scrollTo(`#mh-${first.key}`, "center");
    return Boolean(first);
  },

  /** Waits for the element, since a card's fields are fetched when they are first shown. */
  async scrollTo(selector, block) {
    const opened = loads;
    const isShown = () => document.querySelector(selector)?.offsetParent;
    page.show("features");
    if (!isShown()) this.search = "";
    do await new Promise(requestAnimationFrame);
    while (opened === loads && page.tab === "features" && !isShown());
    const element = document.querySelector(selector);
    element?.scrollIntoView({ block });
    (element?.querySelector("[aria-expanded]") ?? element)?.focus({ preventScroll: true });
  },

  secretPlace(field) {
    const value = this.current(field);
    return SECRET_PLACES[value ? (value === MASK ? "file" : "named") : this.secrets[field.key]];
  },

  canRemove(field) {
    return Boolean(this.current(field)) || this.secrets[field.key] === (this.project ? "project" : "global");
  },

  async removeSecret(field) {
    const inSettings = this.current(field);
    const text = inSettings ? "These settings stop using it when you save." : "It leaves the secrets store at once.";
    if (!(await dialog.ask({ title: "Remove the key?", text, yes: "Remove" }))) return;
    if (inSettings) return this.put(field, "");
    await work.run("Removing the key", async () => {
      await post("dashboard", { action: "store_secret", key: field.key, value: "", project: this.project });
      this.secrets = (await post("dashboard", { action: "catalog", project: this.project })).secrets;
    });
    this.edition++;
  },
});

// Which cards and fields are in view: a newcomer's, those that need a look, and what is opened or searched for.
import { createStore } from "/js/AlpineStore.js";
import { fieldsOf, form } from "./settings.js";
import { toText } from "./values.js";

const plain = (text) => text.toLowerCase().replaceAll("_", " ");
const holds = (...texts) => plain(form.search).split(" ").every((word) => plain(texts.join(" ")).includes(word));
const isFound = ({ key, label, help }) => holds(key, label, help);
const standsOut = (feature, field) =>
  !form.locked(feature) && Boolean(form.invalid[field.key] || form.touched[field.key] || form.overrides(feature, field));

createStore("mhCards", {
  get advancedCount() {
    return form.groups.filter((group) => group.advanced).flatMap((group) => group.features).length;
  },

  get scopeNote() {
    const own = form.features.flatMap((feature) => fieldsOf(feature).filter((field) => form.overrides(feature, field))).length;
    const count = `${own || "No"} ${own > 1 ? "settings" : "setting"}`;
    if (form.full) return `This scope has a full copy of the settings, so no global change reaches it. ${count} in it ${own > 1 ? "differ" : "differs"} from what it would inherit.`;
    return own ? `${count} ${own > 1 ? "are" : "is"} set here and marked below. The rest are inherited.` : "Every setting is inherited. Only what you change is saved here.";
  },

  isFirstAdvanced: (group) => group.title === form.groups.find(({ advanced }) => advanced)?.title,

  matches: (feature) => holds(feature.title, feature.purpose) || fieldsOf(feature).some(isFound),

  shown({ features, advanced }) {
    if (form.search.trim()) return features.filter(this.matches);
    if (!advanced || form.advanced) return features;
    return features.filter((feature) => feature.id in form.expanded || fieldsOf(feature).some((field) => standsOut(feature, field)));
  },

  fields(feature) {
    const wanted = (field) => (form.search.trim() ? isFound(field) : field.label || standsOut(feature, field));
    return form.expanded[feature.id] ? feature.settings : feature.settings.filter(wanted);
  },

  wayBack({ key, control }) {
    const value = form.inherited[key];
    const text = control === "switch" ? (value ? "on" : "off") : toText(value) || "empty";
    return control === "secret" || text.length > 24 ? "Use the inherited value" : `Use the inherited value (${text})`;
  },
});

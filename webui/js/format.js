// Numbers, times and names as the page shows them.
import { createStore } from "/js/AlpineStore.js";

const NONE = "–";
const TONES = {
  good: ["found", "closed"],
  warn: ["skipped", "warning", "half_open"],
  bad: ["failed", "error", "open"],
  accent: ["info"],
};
const UNITS = { sec: "seconds", seconds: "seconds", ms: "milliseconds", min: "minutes", days: "days", bytes: "bytes", mb: "MB" };
const BACKENDS = { memory: "Embedder", utility: "Utility model", reranker: "Reranker", hindsight: "Hindsight" };

export const number = (value) => value?.toLocaleString(undefined, { maximumFractionDigits: 1 }) ?? NONE;
export const memories = (count) => `${number(count)} ${count === 1 ? "memory" : "memories"}`;

export function time(epoch) {
  if (!epoch) return NONE;
  const moment = new Date(epoch * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString(undefined, { timeStyle: "medium", dateStyle: today ? undefined : "medium" });
}

/** The server writes times in its own zone. */
export const inOurZone = (message) => message.replace(/\d{4}-\d\d-\d\dT[\d:]{8}[+-]\d\d:\d\d/g, (written) => time(Date.parse(written) / 1000));

/** As the host's sidebar names it. */
export function chatName(id) {
  const found = Alpine.store("chats")?.contexts.find((chat) => chat.id === id);
  if (!found) return `chat ${id}`;
  return found.name ? `chat “${found.name}”` : `Chat #${found.no}`;
}

function span(seconds) {
  const [size, unit] = [[86_400, "d"], [3600, "h"], [60, "min"]].find(([least]) => seconds >= 2 * least) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

const ms = (value) => (value < 1000 ? `${Math.round(value)} ms` : `${number(value / 1000)} s`);

function bytes(value) {
  const [size, unit] = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([least]) => value >= least) ?? [1, "B"];
  return `${number(value / size)} ${unit}`;
}

function figure({ value, unit }) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return value.replaceAll("_", " ");
  return ({ sec: span, at: time, ms, bytes }[unit] ?? number)(value);
}

/** "breaker_cooldown_sec" on the card "breaker" reads "Cooldown (seconds)". */
function label(key, feature) {
  const words = key.split("_");
  for (const word of feature.split("_")) if (words[0] === word && words.length > 1) words.shift();
  const unit = words.at(-2) !== "per" && UNITS[words.at(-1)];
  const text = (unit ? words.slice(0, -1) : words).join(" ").replace(/\b(api|url|http|ttl)\b/g, (word) => word.toUpperCase());
  return text.charAt(0).toUpperCase() + text.slice(1) + (unit ? ` (${unit})` : "");
}

/** A progress bar without a value shows work of unknown length. */
const fill = (bar, share) => (share === null ? bar.removeAttribute("value") : (bar.value = share));

/** What is known of how a memory matched. */
function scores({ vector_score: meaning, keyword_score: words, rank_score: together }) {
  const known = Object.entries({ meaning, words, together }).filter(([, score]) => typeof score === "number");
  return known.map(([name, score]) => `${name} ${score.toFixed(2)}`).join(" · ");
}

const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "quiet";
const backend = (name) => BACKENDS[name] ?? name;

createStore("mhFormat", { number, time, span, ms, bytes, figure, label, fill, scores, tone, backend, chatName });

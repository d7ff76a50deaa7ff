// The page's live state, its tabs, and the polling that keeps it fresh.
import { createStore } from "/js/AlpineStore.js";
import { post } from "./api.js";
import { chart } from "./chart.js";

const POLL_MS = 3000;
const TABS = [
  { id: "features", title: "Features", icon: "tune" },
  { id: "stores", title: "Stores", icon: "database" },
  { id: "memories", title: "Memories", icon: "psychology" },
  { id: "recalls", title: "Last recalls", icon: "history" },
  { id: "tools", title: "Troubleshoot", icon: "build" },
];
const VERDICTS = {
  loading: { tone: "quiet", icon: "hourglass_empty", title: "Checking…", text: "Asking Agent Zero how its memory is." },
  healthy: { tone: "good", icon: "check_circle", title: "Healthy", text: "Memory works, and nothing needs you." },
  degraded: { tone: "warn", icon: "warning", title: "Degraded", text: "Chats go on, but memories may be missing from them for now." },
  attention: { tone: "bad", icon: "error", title: "Needs attention", text: "A problem will not pass until you act." },
  off: { tone: "quiet", icon: "power_settings_new", title: "Off", text: "Agent Zero's memory runs unguarded." },
  elsewhere: { tone: "quiet", icon: "power_settings_new", title: "Off here", text: "The plugin is off in the chosen scope, so its memory runs unguarded. It is on in another." },
};
const NEWS_SHOWN_SECONDS = 86_400;

let root, timer;
let scope = {};
let asked = 0;
let shown = 0;

export const page = createStore("mhPage", {
  tabs: TABS,
  tab: "features",
  visited: {}, // A tab is built when it is first shown.
  view: "browse", // Of the Memories tab.
  now: null,
  chart: chart([]),
  recalls: null,
  error: "",
  waiting: 0,

  get verdict() {
    if (this.error) return { tone: "bad", icon: "cloud_off", title: "Status unknown", text: this.error };
    const { verdict, on_here } = this.now ?? { verdict: "loading", on_here: true };
    return VERDICTS[on_here || verdict === "off" ? verdict : "elsewhere"];
  },

  /** What is over, and too grave to be folded away. */
  get news() {
    const since = Date.now() / 1000 - NEWS_SHOWN_SECONDS;
    const isGrave = ({ kind, severity }) => kind === "store_repaired" || severity === "error";
    return (this.now?.recent ?? []).filter((notice) => isGrave(notice) && notice.since > since);
  },

  get earlier() {
    return (this.now?.recent ?? []).filter((notice) => !this.news.includes(notice));
  },

  /** Without live panels, the page still follows work and faults to their end. */
  get isChanging() {
    const { live, verdict, progress } = this.now ?? { live: true };
    const bars = () => [...Object.values(progress.stores), ...Object.values(progress.features)].flat();
    return live || verdict === "degraded" || bars().some((bar) => bar.running);
  },

  choose(project, profile) {
    scope = { project: project ?? "", profile: profile ?? "" };
    this.refresh();
  },

  get noRecalls() {
    if (this.now && !this.now.live) return "Live panels are off, so recalls are not kept.";
    if (this.recalls) return "No recall yet. Send a message, and what it recalled shows up here.";
    return this.error ? "The recalls could not be loaded." : "Loading the recalls…";
  },

  open(element) {
    this.close();
    root = element;
    timer = setInterval(() => this.poll(), POLL_MS);
  },

  checkStores() {
    return this.refresh({ check_stores: true });
  },

  close() {
    clearInterval(timer);
    root = null;
    scope = {};
    shown = ++asked;
    Object.assign(this, { tab: "features", visited: {}, view: "browse", now: null, recalls: null, error: "" });
  },

  poll() {
    const visible = !document.hidden && root?.offsetParent;
    if (visible && !this.waiting && this.isChanging) this.refresh();
  },

  async refresh(options = {}) {
    if (!root) return;
    const number = ++asked;
    const apply = (changes) => {
      if (number < shown) return; // A later request has been answered already.
      shown = number;
      Object.assign(this, changes);
    };
    this.waiting++;
    try {
      const [now, last] = await Promise.all([
        post("dashboard", { action: "overview", ...scope, ...options }),
        this.tab === "recalls" ? post("dashboard", { action: "recalls" }) : { recalls: null },
      ]);
      apply({ now, chart: chart(now.last_hour), recalls: last.recalls, error: "" });
    } catch (error) {
      apply({ error: error.message });
    } finally {
      this.waiting--;
    }
  },

  show(tab, view = this.view) {
    Object.assign(this, { tab, view });
    this.visited[tab] = true;
    this.refresh();
  },

  stepTab(step) {
    const next = TABS.at((TABS.findIndex(({ id }) => id === this.tab) + step) % TABS.length).id;
    this.show(next);
    document.getElementById(`mh-tab-${next}`).focus();
  },
});

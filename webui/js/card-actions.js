// The buttons on feature cards, by feature. A `scoped` one is sent the chosen project and profile, and a `typed` one the form too.
const TEST = { label: "Test the connection", route: "hindsight", body: { action: "test" }, scoped: true, typed: true };
export const TEST_WITH_KEY = { ...TEST, label: "Test with the saved key", body: { action: "test", send_saved_key: true } };

export const CARD_ACTIONS = {
  hindsight: [
    TEST,
    {
      label: "Import a0hindsight settings",
      route: "hindsight",
      body: { action: "import_settings" },
      confirm: "a0hindsight's saved settings replace the Hindsight settings here, and this page loads them anew.",
    },
  ],
  hindsight_outbox: [
    { label: "Show the items", card: "hindsight_outbox" },
    { label: "Retry parked items", route: "hindsight", body: { action: "retry", state: "parked" } },
  ],
  hindsight_bank: [{ label: "Show the bank in use", route: "project_memory", body: { action: "status" }, scoped: true }],
  hindsight_local: [
    {
      label: "Install",
      route: "project_memory",
      body: { action: "local_install" },
      confirm: "This downloads and installs Hindsight, about 1.5 GB.",
    },
    { label: "Start", route: "project_memory", body: { action: "local_start" } },
    { label: "Stop", route: "project_memory", body: { action: "local_stop" } },
    { label: "Show the log", route: "project_memory", body: { action: "local_logs" } },
  ],
  backup: [
    { label: "Back up now", route: "backups", body: { action: "backup" } },
    { label: "Show the snapshots", card: "backup" },
  ],
  reranker: [{ label: "Install (92 MB)", route: "dashboard", body: { action: "install_reranker" } }],
  metrics: [{ label: "Install prometheus-client", route: "install_metrics", body: {} }],
};

# A whole configuration. To add Agent Zero to yours, copy the job and the rule file.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: memory_hardening
    scrape_interval: 15s
    metrics_path: /api/plugins/memory_hardening/metrics
    authorization:
      # Holds the value of MEMORY_HARDENING_METRICS_TOKEN. The path is relative to this file.
      credentials_file: memory_hardening.token
    static_configs:
      # Where you open Agent Zero in the browser.
      - targets: ["localhost:50080"]

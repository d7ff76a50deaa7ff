# promtool test rules alerts_test.yml
# In each test the instance `ill` must alert and the instance `well` must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="memory_hardening",instance="ill"}', values: '0x40'}
      - {series: 'up{job="memory_hardening",instance="well"}', values: '1x40'}
    alert_rule_test:
      - alertname: MemoryMetricsDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical, job: memory_hardening}
            exp_annotations:
              summary: The scrape fails. Check that Agent Zero runs, the token, and that prometheus-client is installed.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_running{instance="ill"}', values: '0x40'}
      - {series: 'memory_hardening_running{instance="well"}', values: '1x40'}
    alert_rule_test:
      - alertname: MemoryHardeningOff
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations:
              summary: The plugin is switched off, so memory is not guarded.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_problems{severity="error",instance="ill"}', values: '1x40'}
      - {series: 'memory_hardening_problems{severity="error",instance="well"}', values: '0x40'}
    alert_rule_test:
      - alertname: MemoryNeedsAttention
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical}
            exp_annotations:
              summary: Memory has an open problem. The plugin's dashboard gives its cause.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_recalls_total{backend="native",outcome="timeout",instance="ill"}', values: '0+1x40'}
      - {series: 'memory_hardening_recalls_total{backend="native",outcome="timeout",instance="well"}', values: '0+1x40'}
      - {series: 'memory_hardening_recalls_total{backend="native",outcome="ok",instance="ill"}', values: '0+2x40'}
      - {series: 'memory_hardening_recalls_total{backend="native",outcome="ok",instance="well"}', values: '0+9x40'}
    alert_rule_test:
      - alertname: MemoryRecallsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning, backend: native}
            exp_annotations:
              summary: Over a quarter of recalls fail, so turns go on without memory.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="2.5",instance="ill"}', values: '0+1x40'}
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="2.5",instance="well"}', values: '0+5x40'}
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="5.0",instance="ill"}', values: '0+5x40'}
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="5.0",instance="well"}', values: '0+5x40'}
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="+Inf",instance="ill"}', values: '0+5x40'}
      - {series: 'memory_hardening_recall_duration_seconds_bucket{le="+Inf",instance="well"}', values: '0+5x40'}
    alert_rule_test:
      - alertname: MemoryRecallsSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations:
              summary: One recall in twenty takes over 2.5 s. Check the embedding model or Hindsight.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_breakers{backend="native",level="store",state="open",instance="ill"}', values: '1x40'}
      - {series: 'memory_hardening_breakers{backend="native",level="store",state="open",instance="well"}', values: '1x5 0x35'}
    alert_rule_test:
      - alertname: MemoryBreakerOpen
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning, backend: native}
            exp_annotations:
              summary: A breaker keeps calls away from a failing backend.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_writes_total{outcome="failed",instance="ill"}', values: '0x25 1x15'}
      - {series: 'memory_hardening_writes_total{outcome="failed",instance="well"}', values: '1x40'}
    alert_rule_test:
      - alertname: MemoryWritesFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical, outcome: failed}
            exp_annotations:
              summary: A memory could not be written. Check the disk.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_stores{state="damaged",instance="ill"}', values: '1x40'}
      - {series: 'memory_hardening_stores{state="damaged",instance="well"}', values: '0x40'}
    alert_rule_test:
      - alertname: MemoryStoreDamaged
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical, state: damaged}
            exp_annotations:
              summary: A store is damaged or cannot be written. Run memory-hardening doctor.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_recoveries_total{instance="ill"}', values: '0x25 1x15'}
      - {series: 'memory_hardening_recoveries_total{instance="well"}', values: '1x40'}
    alert_rule_test:
      - alertname: MemoryStoreRecovered
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations:
              summary: A damaged store was rebuilt. The dashboard says whether anything was lost.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_checkpoint_lag_seconds{store="default",instance="ill"}', values: '0+60x40'}
      - {series: 'memory_hardening_checkpoint_lag_seconds{store="default",instance="well"}', values: '5x40'}
    alert_rule_test:
      - alertname: MemoryCheckpointBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning, store: default}
            exp_annotations:
              summary: Agent Zero's own index files lack recent changes. The ledger has them. Check the disk.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_outbox_oldest_age_seconds{instance="ill"}', values: '900+60x40'}
      - {series: 'memory_hardening_outbox_oldest_age_seconds{instance="well"}', values: '60x40'}
    alert_rule_test:
      - alertname: MemoryOutboxStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations:
              summary: A retain has waited for over half an hour. Check Hindsight, and the outbox for parked items.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_loop_lag_seconds{loop="AgentContext",instance="ill"}', values: '9x40'}
      - {series: 'memory_hardening_loop_lag_seconds{loop="AgentContext",instance="well"}', values: '0.1x40'}
    alert_rule_test:
      - alertname: MemoryLoopBlocked
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning, loop: AgentContext}
            exp_annotations:
              summary: An event loop of Agent Zero was blocked for over 5 s, which holds up everything on it.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_process_open_fds{instance="ill"}', values: '1000x40'}
      - {series: 'memory_hardening_process_open_fds{instance="well"}', values: '100x40'}
      - {series: 'memory_hardening_process_max_fds{instance="ill"}', values: '1024x40'}
      - {series: 'memory_hardening_process_max_fds{instance="well"}', values: '1024x40'}
    alert_rule_test:
      - alertname: MemoryDescriptorsLow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical}
            exp_annotations:
              summary: Agent Zero is running out of file descriptors. Restart it or raise its limit.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_backup_failing{instance="ill"}', values: '1x40'}
      - {series: 'memory_hardening_backup_failing{instance="well"}', values: '1x5 0x35'}
    alert_rule_test:
      - alertname: MemoryBackupFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warning}
            exp_annotations:
              summary: Snapshots fail. Check that the backup folder is mounted and has room.

  - interval: 1m
    input_series:
      - {series: 'memory_hardening_backup_overdue{instance="ill"}', values: '1x40'}
      - {series: 'memory_hardening_backup_overdue{instance="well"}', values: '0x40'}
    alert_rule_test:
      - alertname: MemoryBackupOverdue
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical}
            exp_annotations:
              summary: The last good snapshot is over two intervals old, so a lost disk would lose more.

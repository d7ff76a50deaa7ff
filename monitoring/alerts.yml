groups:
  - name: memory_hardening
    rules:
      - alert: MemoryMetricsDown
        expr: up{job="memory_hardening"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The scrape fails. Check that Agent Zero runs, the token, and that prometheus-client is installed.

      - alert: MemoryHardeningOff
        expr: memory_hardening_running == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin is switched off, so memory is not guarded.

      - alert: MemoryNeedsAttention
        expr: memory_hardening_problems{severity="error"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Memory has an open problem. The plugin's dashboard gives its cause.

      - alert: MemoryRecallsFailing
        expr: |
          sum without (outcome) (increase(memory_hardening_recalls_total{outcome=~"timeout|failed|loading|skipped_breaker"}[15m])) >= 3
            > 0.25 * sum without (outcome) (increase(memory_hardening_recalls_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of recalls fail, so turns go on without memory.

      - alert: MemoryRecallsSlow
        expr: histogram_quantile(0.95, rate(memory_hardening_recall_duration_seconds_bucket[15m])) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One recall in twenty takes over 2.5 s. Check the embedding model or Hindsight.

      - alert: MemoryBreakerOpen
        expr: sum without (level, state) (memory_hardening_breakers{state="open"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A breaker keeps calls away from a failing backend.

      - alert: MemoryWritesFailing
        expr: increase(memory_hardening_writes_total{outcome="failed"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A memory could not be written. Check the disk.

      - alert: MemoryStoreDamaged
        expr: memory_hardening_stores{state=~"damaged|read_only"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A store is damaged or cannot be written. Run memory-hardening doctor.

      - alert: MemoryStoreRecovered
        expr: increase(memory_hardening_recoveries_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A damaged store was rebuilt. The dashboard says whether anything was lost.

      - alert: MemoryCheckpointBehind
        expr: memory_hardening_checkpoint_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Agent Zero's own index files lack recent changes. The ledger has them. Check the disk.

      - alert: MemoryBackupFailing
        expr: memory_hardening_backup_failing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Snapshots fail. Check that the backup folder is mounted and has room.

      - alert: MemoryBackupOverdue
        expr: memory_hardening_backup_overdue > 0
        labels: {severity: critical}
        annotations:
          summary: The last good snapshot is over two intervals old, so a lost disk would lose more.

      - alert: MemoryOutboxStuck
        expr: memory_hardening_outbox_oldest_age_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A retain has waited for over half an hour. Check Hindsight, and the outbox for parked items.

      - alert: MemoryLoopBlocked
        expr: memory_hardening_loop_lag_seconds > 5
        labels: {severity: warning}
        annotations:
          summary: An event loop of Agent Zero was blocked for over 5 s, which holds up everything on it.

      - alert: MemoryDescriptorsLow
        expr: memory_hardening_process_open_fds > 0.9 * memory_hardening_process_max_fds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Agent Zero is running out of file descriptors. Restart it or raise its limit.

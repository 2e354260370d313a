# Prometheus rules. IntentdDown expects the scrape job to be named intentd.

groups:
  - name: intentd
    rules:
      - alert: IntentdDown
        expr: up{job="intentd"} == 0 or absent(up{job="intentd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: intentd cannot be scraped. If it has stopped, its last log line says why.

      - alert: IntentdNotReady
        expr: intentd_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: intentd is running and not serving. Check the broker, or run intentd doctor.

      - alert: IntentdPerceptsLost
        expr: increase(intentd_percepts_lost_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Percepts were deleted before they were read. The log has their sequence numbers.

      - alert: IntentdEventsStuck
        expr: intentd_outbox_age_seconds > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Events are not reaching their stream. Check the broker's disk and the stream's limits.

      - alert: IntentdFallingBehind
        expr: intentd_percept_lag > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Percepts are piling up. Look at commit time, and for a producer that floods.

      - alert: IntentdSlowCommits
        expr: histogram_quantile(0.99, rate(intentd_commit_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits are slow. Check the data folder's disk.

      - alert: IntentdRequestsFailing
        expr: |
          sum without (operation, code) (rate(intentd_requests_total{code="unavailable"}[5m]))
            / sum without (operation, code) (rate(intentd_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests get unavailable. Look for overload, or errors in the log.

      - alert: IntentdPerceptsRejected
        expr: |
          sum without (outcome) (rate(intentd_percepts_total{outcome="rejected"}[15m]))
            / sum without (outcome) (rate(intentd_percepts_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of percepts are rejected. Each percept.rejected event names the field.

      - alert: IntentdErasureStuck
        expr: intentd_deletions_pending > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Erased messages are still in the streams. The daemon must be allowed to delete them.

# promtool test rules deploy/monitoring/alerts.test.yaml

rule_files: [alerts.yaml]

tests:
  - name: Each alert fires for the sick daemon, and none for the well one
    interval: 1m
    input_series:
      - {series: 'up{job="intentd", instance="well"}', values: 1x20 0 1x20}
      - {series: 'up{job="intentd", instance="sick"}', values: 0x40}
      - {series: 'intentd_ready{instance="well"}', values: 1x39 0}
      - {series: 'intentd_ready{instance="sick"}', values: 0x40}
      - {series: 'intentd_percepts_lost_total{instance="well"}', values: 3x40}
      - {series: 'intentd_percepts_lost_total{instance="sick"}', values: 0x20 3x20}
      - {series: 'intentd_outbox_age_seconds{instance="well"}', values: 1x40}
      - {series: 'intentd_outbox_age_seconds{instance="sick"}', values: 0+60x40}
      - {series: 'intentd_percept_lag{instance="well"}', values: 0x35 90000x5}
      - {series: 'intentd_percept_lag{instance="sick"}', values: 0+500x40}
      - {series: 'intentd_commit_seconds_bucket{instance="well", le="0.25"}', values: 0+100x40}
      - {series: 'intentd_commit_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x40}
      - {series: 'intentd_commit_seconds_bucket{instance="sick", le="0.25"}', values: 0+90x40}
      - {series: 'intentd_commit_seconds_bucket{instance="sick", le="1.0"}', values: 0+100x40}
      - {series: 'intentd_commit_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x40}
      - {series: 'intentd_requests_total{instance="well", operation="goal.get", code="not_found"}', values: 0+100x40}
      - {series: 'intentd_requests_total{instance="well", operation="goal.get", code="unavailable"}', values: 0+1x40}
      - {series: 'intentd_requests_total{instance="sick", operation="goal.get", code="ok"}', values: 0+100x40}
      - {series: 'intentd_requests_total{instance="sick", operation="goal.list", code="unavailable"}', values: 0+10x40}
      - {series: 'intentd_percepts_total{instance="well", outcome="created"}', values: 0+100x40}
      - {series: 'intentd_percepts_total{instance="well", outcome="rejected"}', values: 0+1x40}
      - {series: 'intentd_percepts_total{instance="sick", outcome="created"}', values: 0+100x40}
      - {series: 'intentd_percepts_total{instance="sick", outcome="rejected"}', values: 0+50x40}
      - {series: 'intentd_deletions_pending{instance="well"}', values: 0x35 1x5}
      - {series: 'intentd_deletions_pending{instance="sick"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="IntentdDown", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdNotReady", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdPerceptsLost", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdEventsStuck", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdFallingBehind", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdSlowCommits", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdRequestsFailing", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdPerceptsRejected", instance="sick"}', value: 1}
          - {labels: '{alertname="IntentdErasureStuck", instance="sick"}', value: 1}

  - name: A daemon that has left service discovery is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="IntentdDown"}', value: 1}

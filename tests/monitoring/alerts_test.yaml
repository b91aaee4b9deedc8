# Each alert is quiet while all is well, and fires once it is not.
rule_files: [../../tools/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="peergate"}
        values: 1x10 0x30
    alert_rule_test:
      - {alertname: PeergateDown, eval_time: 10m}
      - alertname: PeergateDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: peergate, severity: critical}
            exp_annotations:
              summary: The daemon does not answer, so confined workloads may have no DNS.
  - interval: 1m
    input_series:
      - series: peergate_last_reload_successful
        values: 1x10 0x30
    alert_rule_test:
      - {alertname: PeergateReloadFailed, eval_time: 10m}
      - alertname: PeergateReloadFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The last reload failed, so the policy folder may not be what is in force.
  - interval: 1m
    input_series:
      - series: peergate_worker_restarts_total{worker="gateway"}
        values: 1x10 2+1x30
    alert_rule_test:
      - {alertname: PeergateWorkerRestarting, eval_time: 10m}
      - alertname: PeergateWorkerRestarting
        eval_time: 35m
        exp_alerts:
          - exp_labels: {worker: gateway, severity: warning}
            exp_annotations:
              summary: A worker keeps dying or hanging.
  - interval: 1m
    input_series:
      - series: peergate_log_lines_lost_total
        values: 0x10 1+1x30
    alert_rule_test:
      - {alertname: PeergateEventsLost, eval_time: 10m}
      - alertname: PeergateEventsLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The log cannot be written, and events are lost.
  - interval: 1m
    input_series:
      - series: peergate_connections_total{consumer="app",verdict="deny"}
        values: 0+60x10 6000+6000x30
    alert_rule_test:
      - {alertname: PeergateDenialStorm, eval_time: 10m}
      - alertname: PeergateDenialStorm
        eval_time: 35m
        exp_alerts:
          - exp_labels: {consumer: app, severity: warning}
            exp_annotations:
              summary: A consumer is denied over ten connections a second.
  - interval: 1m
    input_series:
      - series: peergate_map_used_ratio{map="approved_peers"}
        values: 0.5x10 0.9x30
    alert_rule_test:
      - {alertname: PeergateMapFilling, eval_time: 10m}
      - alertname: PeergateMapFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {map: approved_peers, severity: warning}
            exp_annotations:
              summary: A map is nearly full, after which allowed traffic is refused.
  - interval: 1m
    input_series:
      - series: peergate_quota_used_ratio{consumer="app",quota="approvals"}
        values: 0.5x10 0.9x30
    alert_rule_test:
      - {alertname: PeergateQuotaFilling, eval_time: 10m}
      - alertname: PeergateQuotaFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {consumer: app, quota: approvals, severity: warning}
            exp_annotations:
              summary: An attachment is near its quota, after which its allowed traffic is refused.
  - interval: 1m
    input_series:
      - series: peergate_lookup_duration_seconds_bucket{le="1"}
        values: 0+60x10 600x30
      - series: peergate_lookup_duration_seconds_bucket{le="2.5"}
        values: 0+60x41
      - series: peergate_lookup_duration_seconds_bucket{le="+Inf"}
        values: 0+60x41
    alert_rule_test:
      - {alertname: PeergateLookupsSlow, eval_time: 10m}
      - alertname: PeergateLookupsSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One lookup in ten takes over a second.
  - interval: 1m
    input_series:
      - series: peergate_secret_stale{consumer="app",secret="key"}
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: PeergateSecretStale, eval_time: 10m}
      - alertname: PeergateSecretStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {consumer: app, secret: key, severity: critical}
            exp_annotations:
              summary: A secret cannot be fetched, so the requests that need it fail.
  - interval: 1m
    input_series:
      - series: peergate_ca_expiry_timestamp_seconds{consumer="app"}
        values: 2593200x40
    alert_rule_test:
      - {alertname: PeergateCaExpiring, eval_time: 10m}
      - alertname: PeergateCaExpiring
        eval_time: 35m
        exp_alerts:
          - exp_labels: {consumer: app, severity: warning}
            exp_annotations:
              summary: A CA expires within 30 days.
  - interval: 1m
    input_series:
      - series: peergate_consumers_held_back
        values: 0x10 1x30
    alert_rule_test:
      - {alertname: PeergateConsumerHeldBack, eval_time: 10m}
      - alertname: PeergateConsumerHeldBack
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A policy could not be loaded at the start, and `peergate status` says why.

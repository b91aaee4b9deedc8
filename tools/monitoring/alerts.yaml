# Alert rules for Prometheus. They expect the daemon's --metrics in a job named peergate.
groups:
  - name: peergate
    rules:
      - alert: PeergateDown
        expr: up{job="peergate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer, so confined workloads may have no DNS.
      - alert: PeergateConsumerHeldBack
        expr: peergate_consumers_held_back > 0
        labels: {severity: critical}
        annotations:
          summary: A policy could not be loaded at the start, and `peergate status` says why.
      - alert: PeergateReloadFailed
        expr: peergate_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload failed, so the policy folder may not be what is in force.
      - alert: PeergateWorkerRestarting
        expr: increase(peergate_worker_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: A worker keeps dying or hanging.
      - alert: PeergateEventsLost
        expr: increase(peergate_log_lines_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The log cannot be written, and events are lost.
      - alert: PeergateDenialStorm
        expr: sum without (verdict) (rate(peergate_connections_total{verdict="deny"}[5m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A consumer is denied over ten connections a second.
      - alert: PeergateMapFilling
        expr: peergate_map_used_ratio > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A map is nearly full, after which allowed traffic is refused.
      - alert: PeergateQuotaFilling
        expr: peergate_quota_used_ratio > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An attachment is near its quota, after which its allowed traffic is refused.
      - alert: PeergateLookupsSlow
        expr: histogram_quantile(0.9, rate(peergate_lookup_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One lookup in ten takes over a second.
      - alert: PeergateSecretStale
        expr: peergate_secret_stale == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A secret cannot be fetched, so the requests that need it fail.
      - alert: PeergateCaExpiring
        expr: peergate_ca_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: A CA expires within 30 days.

groups:
  - name: helm-guard
    rules:
      - alert: HelmGuardDown
        expr: absent(helm_guard_ready == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No replica is ready, so Helm runs unguarded. Run helm-guard doctor.
      - alert: HelmGuardFailingOpen
        expr: >-
          sum(increase(helm_guard_findings_total{code="GuardUnavailable"}[10m])) > 0
          or sum(increase(helm_guard_reviews_total{decision=~"shed|untrusted"}[10m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Reviews are being turned away or answered by the outage policy. Run helm-guard doctor.
      - alert: HelmGuardReleaseStuck
        expr: max(helm_guard_stuck_operations) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A dead Helm operation was left for a person. Run helm-guard scan -A.
      - alert: HelmGuardOperationOverdue
        expr: max(helm_guard_overdue_operations) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A Helm operation is silent, or its hook does not end. Run helm-guard status -A.
      - alert: HelmGuardRevisionStorm
        expr: sum(increase(helm_guard_findings_total{code="RevisionStorm"}[30m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Something upgrades a release in a loop. Run helm-guard scan -A.
      - alert: HelmGuardSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(helm_guard_review_duration_seconds_bucket[10m]))) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Reviews take seconds. The API server is slow, or helm-guard lacks CPU.
      - alert: HelmGuardCacheStale
        expr: helm_guard_cache_age_seconds > 90
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A replica cannot watch the API server.
      - alert: HelmGuardCertificateExpiring
        expr: helm_guard_certificate_expiry_timestamp_seconds - time() < 6 * 3600
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The serving certificate was not renewed and has under six hours left.

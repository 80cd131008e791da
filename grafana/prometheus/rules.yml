# Every rule adds up replicas, and keeps deployments apart by `job`. Tests: promtool test rules rules.test.yml
groups:
  - name: firstlight-objective
    rules:
      # A route is judged by its own `slo.ttft_p95`, or else against 1 s. A request that never got a token is a miss,
      # even after a caller's own 4xx, unless its client left before the threshold. Prometheus 3 stores the bound 1 as 1.0.
      - record: route:firstlight_ttft_judged:rate5m
        expr: |
          sum by (job, route) (rate(firstlight_slo_requests_total{slo="ttft_p95"}[5m]))
          or
          sum by (job, route) (
              rate(firstlight_client_ttft_seconds_count[5m])
            or
              rate(firstlight_client_abandoned_wait_seconds_count[5m])
              - ignoring (le)
              rate(firstlight_client_abandoned_wait_seconds_bucket{outcome="client_abort", le=~"1([.]0)?"}[5m])
            or
              rate(firstlight_client_abandoned_wait_seconds_count[5m])
          )
      - record: route:firstlight_ttft_missed:rate5m
        expr: |
          sum by (job, route) (rate(firstlight_slo_misses_total{slo="ttft_p95"}[5m]))
          or route:firstlight_ttft_judged:rate5m
            - sum by (job, route) (rate(firstlight_client_ttft_seconds_bucket{le=~"1([.]0)?"}[5m]))
          or route:firstlight_ttft_judged:rate5m unless on (job, route) firstlight_client_ttft_seconds_count

      # The objective allows 5% of requests to miss. A burn rate of 1 uses exactly that.
      - record: route:firstlight_ttft_burn:rate5m
        expr: route:firstlight_ttft_missed:rate5m / (route:firstlight_ttft_judged:rate5m > 0) / 0.05
      - record: route:firstlight_ttft_burn:rate30m
        expr: |
          sum_over_time(route:firstlight_ttft_missed:rate5m[30m])
          / (sum_over_time(route:firstlight_ttft_judged:rate5m[30m]) > 0) / 0.05
      - record: route:firstlight_ttft_burn:rate6h
        expr: |
          sum_over_time(route:firstlight_ttft_missed:rate5m[6h])
          / (sum_over_time(route:firstlight_ttft_judged:rate5m[6h]) > 0) / 0.05

      # The long window shows that it matters, the short one that it is still going on. A handful of requests shows
      # neither.
      - alert: FirstlightTTFTFastBurn
        expr: |
          route:firstlight_ttft_burn:rate30m > 6
          and route:firstlight_ttft_burn:rate5m > 6
          and avg_over_time(route:firstlight_ttft_judged:rate5m[30m]) * 1800 >= 20
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 30% of requests on route {{ $labels.route }} get their first token late or never.
          description: >-
            Failed requests are misses too, callers' own 4xx included, so first see "Waits that never got a token" on
            the Overview dashboard. If that explains it, "Errors that reached applications" gives the status; 400, 404,
            413 and 422 usually need a fix in the caller, not capacity. If tokens are late instead, see on Routing
            whether every upstream is slow or the fast ones are ejected or full; then add an upstream or capacity.
      - alert: FirstlightTTFTSlowBurn
        expr: |
          route:firstlight_ttft_burn:rate6h > 2
          and route:firstlight_ttft_burn:rate30m > 2
          and avg_over_time(route:firstlight_ttft_judged:rate5m[6h]) * 21600 >= 100
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 10% of requests on route {{ $labels.route }} have been missing their TTFT objective.
          description: >-
            Failed requests are misses too, callers' own 4xx included, so first see "Waits that never got a token" and
            "Errors that reached applications" on the Overview dashboard. If tokens are late instead, see on Comparison
            whether prompts grew or an upstream slowed; if this is normal for the route, give it an slo that fits.

  - name: firstlight-upstreams
    rules:
      - record: upstream_model:firstlight_ttft_seconds:p95_5m
        expr: |
          histogram_quantile(0.95, sum by (job, upstream, model, le) (rate(firstlight_ttft_seconds_bucket[5m]))) > 0
      # Only with 30 streams or more, so that neither an alert nor its baseline rests on a few.
      - record: upstream_model:firstlight_tokens_per_second:p50_30m
        expr: |
          histogram_quantile(0.5, sum by (job, upstream, model, le) (rate(firstlight_tokens_per_second_bucket[30m])))
          and sum by (job, upstream, model) (increase(firstlight_tokens_per_second_count[30m])) >= 30
      - alert: FirstlightSpeedRegression
        expr: |
          upstream_model:firstlight_tokens_per_second:p50_30m{model!="other"}
          / quantile_over_time(0.5, upstream_model:firstlight_tokens_per_second:p50_30m[1d] offset 1h) < 0.7
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} on {{ $labels.upstream }} streams at under 70% of its usual speed."
          description: Run `firstlight report --compare` to see whether the served model changed; route with objective tps or e2e to move traffic away.

      # Failures that are not the caller's own doing. The dashboards count the same three kinds.
      - record: route:firstlight_failed_requests:rate5m
        expr: |
          sum by (job, route) (
            rate(firstlight_requests_total{model!="", outcome=~"stream_error|truncated|timeout|unreachable|shutdown"}[5m])
            or rate(firstlight_requests_total{model!="", outcome="http_error", status=~"401|403|408|429|5.."}[5m])
            or rate(firstlight_requests_total{model!="", outcome="rejected", status=~"5.."}[5m])
          )
      - record: route:firstlight_requests:rate5m
        expr: sum by (job, route) (rate(firstlight_requests_total{model!=""}[5m]))
      - alert: FirstlightErrors
        expr: |
          route:firstlight_failed_requests:rate5m / route:firstlight_requests:rate5m > 0.05
          and route:firstlight_failed_requests:rate5m * 300 >= 3
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of requests on route {{ $labels.route }} fail, even after failovers.
          description: Find the upstream and status under Errors on the Overview dashboard; 401 or 403 is a key, 429 a quota, and the rest need another upstream.

      # An average, because an upstream that keeps returning for a moment is still out.
      - alert: FirstlightUpstreamEjected
        expr: max by (job, upstream) (avg_over_time(firstlight_upstream_ejected[5m])) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Upstream {{ $labels.upstream }} is out of use after failures.
          description: Run `firstlight check --connect` from a replica to tell network, certificate and key apart; it returns by itself once a trial succeeds.

  - name: firstlight-process
    rules:
      - alert: FirstlightDroppedRecords
        expr: sum by (job, instance, sink) (increase(firstlight_dropped_records_total[10m])) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is dropping records meant for {{ $labels.sink }}."
          description: Requests are unaffected. Its log names the cause; free the disk, or restart the log's reader or the collector.
      - alert: FirstlightDown
        expr: up == 0 and on (job, instance) last_over_time(firstlight_build_info[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          description: Make sure that the load balancer has stopped using it, then read its log and restart it.
      - alert: FirstlightReloadFailed
        expr: firstlight_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs an older configuration, and would not survive a restart."
          description: Run `firstlight check` on the file, fix the line that it names, and send SIGHUP again.
      - alert: FirstlightOverloaded
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (rate(firstlight_event_loop_lag_seconds_bucket[5m]))) > 0.02
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} delays tokens, and overstates waits, by more than 20 ms at p99."
          description: Raise its CPU limit or --workers, or add replicas.
      - alert: FirstlightClusterDown
        expr: firstlight_cluster_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Valkey or Redis."
          description: Requests go on without shared affinity and cooldowns. `firstlight check --connect` there names the cause, and the link heals by itself.

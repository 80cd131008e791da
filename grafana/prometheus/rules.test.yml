# Series have one sample a minute. Alerts are read from ALERTS, so that each case also shows which ones stay quiet.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [firstlight-objective, firstlight-upstreams, firstlight-process]

tests:
  - name: a route's own objective decides, summed over replicas
    interval: 1m
    input_series:
      - { series: 'firstlight_slo_requests_total{job="j",instance="1",route="voice",slo="ttft_p95"}', values: 0+60x90 }
      - { series: 'firstlight_slo_misses_total{job="j",instance="1",route="voice",slo="ttft_p95"}', values: 0+60x20 1200x70 }
      - { series: 'firstlight_slo_requests_total{job="j",instance="2",route="voice",slo="ttft_p95"}', values: 0+60x90 }
      - { series: 'firstlight_slo_misses_total{job="j",instance="2",route="voice",slo="ttft_p95"}', values: 0x90 }
      # All within 1 s, which must not hide the misses above.
      - { series: 'firstlight_client_ttft_seconds_count{job="j",route="voice"}', values: 0+120x90 }
      - { series: 'firstlight_client_ttft_seconds_bucket{job="j",route="voice",le="1"}', values: 0+120x90 }
      # All over 1 s, and within the route's objective.
      - { series: 'firstlight_slo_requests_total{job="j",route="batch",slo="ttft_p95"}', values: 0+60x90 }
      - { series: 'firstlight_slo_misses_total{job="j",route="batch",slo="ttft_p95"}', values: 0x90 }
      - { series: 'firstlight_client_ttft_seconds_count{job="j",route="batch"}', values: 0+60x90 }
      - { series: 'firstlight_client_ttft_seconds_bucket{job="j",route="batch",le="1"}', values: 0x90 }
    promql_expr_test:
      - expr: round(route:firstlight_ttft_burn:rate5m)
        eval_time: 15m
        exp_samples: [{ labels: '{job="j",route="voice"}', value: 10 }, { labels: '{job="j",route="batch"}', value: 0 }]
    alert_rule_test:
      - alertname: FirstlightTTFTFastBurn
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: j, route: voice, severity: critical }
            exp_annotations:
              summary: Over 30% of requests on route voice get their first token late or never.
              description: &fast_burn_runbook >-
                Failed requests are misses too, callers' own 4xx included, so first see "Waits that never got a token"
                on the Overview dashboard. If that explains it, "Errors that reached applications" gives the status;
                400, 404, 413 and 422 usually need a fix in the caller, not capacity. If tokens are late instead, see on
                Routing whether every upstream is slow or the fast ones are ejected or full; then add an upstream or
                capacity.
      # It ends within minutes of the cause, although the long window still burns.
      - { alertname: FirstlightTTFTFastBurn, eval_time: 24m, exp_alerts: [] }

  - name: without an objective, no token is a miss unless the client left within 1 s
    interval: 1m
    input_series:
      - { series: 'firstlight_client_ttft_seconds_count{job="j",route="r"}', values: 0+88x60 }
      - { series: 'firstlight_client_ttft_seconds_bucket{job="j",route="r",le="1.0"}', values: 0+85x60 }
      - { series: 'firstlight_client_abandoned_wait_seconds_count{job="j",route="r",outcome="http_error"}', values: 0+5x60 }
      - { series: 'firstlight_client_abandoned_wait_seconds_bucket{job="j",route="r",outcome="http_error",le="1.0"}', values: 0+5x60 }
      - { series: 'firstlight_client_abandoned_wait_seconds_count{job="j",route="r",outcome="client_abort"}', values: 0+507x60 }
      - { series: 'firstlight_client_abandoned_wait_seconds_bucket{job="j",route="r",outcome="client_abort",le="1.0"}', values: 0+500x60 }
      # Not to be mistaken for the bound 1.0.
      - { series: 'firstlight_client_ttft_seconds_bucket{job="j",route="r",le="100"}', values: 0+88x60 }
      # No request here has ever had a token.
      - { series: 'firstlight_client_abandoned_wait_seconds_count{job="j",route="dead",outcome="timeout"}', values: 0+9x60 }
      # Too few requests to judge.
      - { series: 'firstlight_client_abandoned_wait_seconds_count{job="j",route="rare",outcome="timeout"}', values: 0+0.2x60 }
      # Its buckets have no bound at 1 s, so nothing is known.
      - { series: 'firstlight_client_ttft_seconds_count{job="j",route="rebucketed"}', values: 0+60x60 }
    promql_expr_test:
      - expr: round(route:firstlight_ttft_burn:rate6h{route="r"} * 100)
        eval_time: 50m
        exp_samples: [{ labels: '{job="j",route="r"}', value: 300 }]
      - expr: &firing count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="FirstlightTTFTSlowBurn",route="r"}', value: 1 }
          - { labels: '{alertname="FirstlightTTFTSlowBurn",route="dead"}', value: 1 }
          - { labels: '{alertname="FirstlightTTFTFastBurn",route="dead"}', value: 1 }

  - name: callers' own 400s burn the objective, and the runbook says how to tell
    interval: 1m
    input_series:
      - { series: 'firstlight_client_ttft_seconds_count{job="j",route="r"}', values: 0+60x20 }
      - { series: 'firstlight_client_ttft_seconds_bucket{job="j",route="r",le="1"}', values: 0+60x20 }
      - { series: 'firstlight_client_abandoned_wait_seconds_count{job="j",route="r",outcome="http_error"}', values: 0+60x20 }
      - { series: 'firstlight_requests_total{job="j",route="r",model="m",outcome="ok",status="200"}', values: 0+60x20 }
      - { series: 'firstlight_requests_total{job="j",route="r",model="m",outcome="http_error",status="400"}', values: 0+60x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="FirstlightTTFTFastBurn",route="r"}', value: 1 }]
      # The query in docs/dashboards.md.
      - expr: sum by (app, outcome, status) (rate(firstlight_requests_total{route="r", model!="", outcome!="ok"}[5m]))
        eval_time: 15m
        exp_samples: [{ labels: '{outcome="http_error",status="400"}', value: 1 }]
    alert_rule_test:
      - alertname: FirstlightTTFTFastBurn
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: j, route: r, severity: critical }
            exp_annotations:
              summary: Over 30% of requests on route r get their first token late or never.
              description: *fast_burn_runbook

  - name: a model that halves its speed is a regression, and one that was always slow is not
    interval: 1m
    input_series:
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="a",model="m",le="40"}', values: 0x180 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="a",model="m",le="50"}', values: 0x120 10+10x59 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="a",model="m",le="80"}', values: 0x120 10+10x59 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="a",model="m",le="100"}', values: 0+10x180 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="a",model="m",le="+Inf"}', values: 0+10x180 }
      - { series: 'firstlight_tokens_per_second_count{job="j",upstream="a",model="m"}', values: 0+10x180 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="b",model="m",le="10"}', values: 0+10x180 }
      - { series: 'firstlight_tokens_per_second_bucket{job="j",upstream="b",model="m",le="+Inf"}', values: 0+10x180 }
      - { series: 'firstlight_tokens_per_second_count{job="j",upstream="b",model="m"}', values: 0+10x180 }
    promql_expr_test:
      - { expr: *firing, eval_time: 120m, exp_samples: [] }
      - expr: *firing
        eval_time: 170m
        exp_samples: [{ labels: '{alertname="FirstlightSpeedRegression",upstream="a",model="m"}', value: 1 }]

  - name: a percentile is of all replicas' buckets together
    interval: 1m
    input_series:
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="1",upstream="a",model="m",le="1"}', values: 0+90x10 }
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="1",upstream="a",model="m",le="2"}', values: 0+90x10 }
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="1",upstream="a",model="m",le="+Inf"}', values: 0+90x10 }
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="2",upstream="a",model="m",le="1"}', values: 0x10 }
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="2",upstream="a",model="m",le="2"}', values: 0+10x10 }
      - { series: 'firstlight_ttft_seconds_bucket{job="j",instance="2",upstream="a",model="m",le="+Inf"}', values: 0+10x10 }
    promql_expr_test:
      - expr: round(upstream_model:firstlight_ttft_seconds:p95_5m * 1000)
        eval_time: 10m
        exp_samples: [{ labels: '{job="j",upstream="a",model="m"}', value: 1500 }]

  - name: errors inside a 200 count, and a caller's own mistakes do not
    interval: 1m
    input_series:
      - { series: 'firstlight_requests_total{job="j",route="failing",model="m",outcome="ok",status="200"}', values: 0+92x20 }
      - { series: 'firstlight_requests_total{job="j",route="failing",model="m",outcome="stream_error",status="200"}', values: 0+4x20 }
      - { series: 'firstlight_requests_total{job="j",route="failing",model="m",outcome="http_error",status="429"}', values: 0+4x20 }
      - { series: 'firstlight_requests_total{job="j",route="careless",model="m",outcome="http_error",status="400"}', values: 0+50x20 }
      - { series: 'firstlight_requests_total{job="j",route="careless",model="m",outcome="rejected",status="401"}', values: 0+50x20 }
      - { series: 'firstlight_requests_total{job="j",route="careless",model="m",outcome="client_abort"}', values: 0+50x20 }
      - { series: 'firstlight_requests_total{job="j",route="rare",model="m",outcome="timeout",status="504"}', values: 0+0.2x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="FirstlightErrors",route="failing"}', value: 1 }]

  - name: an ejection that lasts on any replica alerts, and a brief one does not
    interval: 1m
    input_series:
      - { series: 'firstlight_upstream_ejected{job="j",instance="1",upstream="out"}', values: 1 1 1 1 0 1 1 1 1 0 1 }
      - { series: 'firstlight_upstream_ejected{job="j",instance="2",upstream="out"}', values: 0x10 }
      - { series: 'firstlight_upstream_ejected{job="j",instance="1",upstream="brief"}', values: 0x6 1 1 0 0 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="FirstlightUpstreamEjected",upstream="out"}', value: 1 }]

  - name: dropped records alert until the drops stop
    interval: 1m
    input_series:
      - { series: 'firstlight_dropped_records_total{job="j",instance="1",sink="history"}', values: 0 0 40x30 }
      - { series: 'firstlight_dropped_records_total{job="j",instance="1",sink="otlp"}', values: 7x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{ labels: '{alertname="FirstlightDroppedRecords",instance="1",sink="history"}', value: 1 }]
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: a replica's own troubles name the replica
    interval: 1m
    input_series:
      - { series: 'up{job="j",instance="down"}', values: 1 0x20 }
      - { series: 'firstlight_build_info{job="j",instance="down"}', values: 1 stale }
      - { series: 'up{job="not firstlight",instance="elsewhere"}', values: 0x20 }
      - { series: 'firstlight_config_last_reload_successful{job="j",instance="stale"}', values: 1 0x20 }
      - { series: 'firstlight_cluster_up{job="j",instance="alone"}', values: 1 0x20 }
      - { series: 'firstlight_event_loop_lag_seconds_bucket{job="j",instance="busy",le="0.02"}', values: 0+90x20 }
      - { series: 'firstlight_event_loop_lag_seconds_bucket{job="j",instance="busy",le="0.05"}', values: 0+100x20 }
      - { series: 'firstlight_event_loop_lag_seconds_bucket{job="j",instance="busy",le="+Inf"}', values: 0+100x20 }
      - { series: 'up{job="j",instance="well"}', values: 1x20 }
      - { series: 'firstlight_build_info{job="j",instance="well"}', values: 1x20 }
      - { series: 'firstlight_config_last_reload_successful{job="j",instance="well"}', values: 1x20 }
      - { series: 'firstlight_cluster_up{job="j",instance="well"}', values: 1x20 }
      - { series: 'firstlight_event_loop_lag_seconds_bucket{job="j",instance="well",le="0.02"}', values: 0+100x20 }
      - { series: 'firstlight_event_loop_lag_seconds_bucket{job="j",instance="well",le="+Inf"}', values: 0+100x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="FirstlightDown",instance="down"}', value: 1 }
          - { labels: '{alertname="FirstlightReloadFailed",instance="stale"}', value: 1 }
          - { labels: '{alertname="FirstlightClusterDown",instance="alone"}', value: 1 }
          - { labels: '{alertname="FirstlightOverloaded",instance="busy"}', value: 1 }

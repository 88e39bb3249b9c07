# For `promtool test rules`. A series has one value a minute.
rule_files: [../../deploy/helm/hearthbeat/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an ordinary day, with a restart and a brief lag, raises nothing
    interval: 1m
    input_series:
      - {series: hearthbeat_ingest_lag_seconds, values: 2x70 90x2 2x60}
      - {series: 'hearthbeat_ingest_gaps_total{cause="a"}', values: 1x130}
      - {series: 'hearthbeat_ingest_refusals_total{cause="wrong_password"}', values: 0+60x80 0+60x50}
      - {series: 'hearthbeat_ingest_refusals_total{cause="unavailable"}', values: 0x80 40x50}
      - {series: hearthbeat_messages_set_aside_total, values: 1x130}
      - {series: 'http_server_request_duration_seconds_count{job="hearthbeat-gateway", http_response_status_code="200"}', values: 0+100x130}
      - {series: 'http_server_request_duration_seconds_count{job="hearthbeat-gateway", http_response_status_code="404"}', values: 0+50x130}
      - {series: 'http_server_request_duration_seconds_count{job="hearthbeat-gateway", http_response_status_code="503"}', values: 0+1x130}
      - {series: 'http_server_request_duration_seconds_count{job="another", http_response_status_code="500"}', values: 0+100x130}
      - {series: hearthbeat_events_unread, values: 5x80 50000x10 5x40}
      - {series: hearthbeat_runs_queued, values: 3x80 500x3 3x50}
      - {series: 'hearthbeat_runs_finished_total{status="failed"}', values: 0+10x130}
      - {series: 'hearthbeat_runs_finished_total{status="succeeded"}', values: 0+100x130}
      - {series: 'hearthbeat_notifications_attempts_total{outcome="failed"}', values: 0+5x130}
      - {series: 'hearthbeat_notifications_attempts_total{outcome="sent"}', values: 0+5x130}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 125m, exp_samples: []}

  - name: one home's few failed runs raise nothing
    interval: 1m
    input_series:
      - {series: 'hearthbeat_runs_finished_total{status="failed"}', values: 0x10 5x30}
    alert_rule_test:
      - {alertname: HearthbeatRunsFailing, eval_time: 30m, exp_alerts: []}

  - name: ingest stops reporting
    interval: 1m
    input_series:
      - {series: hearthbeat_ingest_lag_seconds, values: 2x10}
    promql_expr_test:
      - {expr: &silent 'count(ALERTS{alertname="HearthbeatIngestSilent", alertstate="firing"})', eval_time: 13m, exp_samples: []}
      - {expr: *silent, eval_time: 17m, exp_samples: &one [{value: 1}]}

  - name: a counter's first event fires, the alert ends, and a second event fires again
    interval: 1m
    input_series:
      - {series: 'hearthbeat_ingest_gaps_total{cause="a"}', values: _x10 1x90 2x10}
      - {series: 'hearthbeat_messages_set_aside_total{job="a"}', values: _x10 1x90 2x10}
    promql_expr_test:
      - {expr: &gap 'count(ALERTS{alertname="HearthbeatNotListening", alertstate="firing"})', eval_time: 11m, exp_samples: *one}
      - {expr: *gap, eval_time: 30m, exp_samples: []}
      - {expr: *gap, eval_time: 103m, exp_samples: *one}
      - {expr: &aside 'count(ALERTS{alertname="HearthbeatMessageSetAside", alertstate="firing"})', eval_time: 11m, exp_samples: *one}
      - {expr: *aside, eval_time: 80m, exp_samples: []}
      - {expr: *aside, eval_time: 103m, exp_samples: *one}

  - name: lasting trouble fires
    interval: 1m
    input_series:
      - {series: 'hearthbeat_ingest_lag_seconds{instance="a"}', values: 2x40}
      - {series: 'hearthbeat_ingest_lag_seconds{instance="b"}', values: 120x40}
      - {series: 'hearthbeat_ingest_refusals_total{cause="unavailable"}', values: 0+1x40}
      - {series: 'hearthbeat_ingest_refusals_total{cause="wrong_password"}', values: 0+600x40}
      - {series: 'http_server_request_duration_seconds_count{job="hearthbeat-gateway", http_response_status_code="200"}', values: 0+100x40}
      - {series: 'http_server_request_duration_seconds_count{job="hearthbeat-gateway", http_response_status_code="503"}', values: 0+10x40}
      - {series: hearthbeat_events_unread, values: 20000+100x40}
      - {series: hearthbeat_runs_queued, values: 101x40}
      - {series: 'hearthbeat_runs_finished_total{status="failed"}', values: 0+10x40}
      - {series: 'hearthbeat_runs_finished_total{status="succeeded"}', values: 0+20x40}
      - {series: 'hearthbeat_notifications_attempts_total{outcome="failed"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="HearthbeatIngestLagging"}'}
          - {value: 1, labels: '{alertname="HearthbeatCannotAdmitDevices"}'}
          - {value: 1, labels: '{alertname="HearthbeatManyRefusals"}'}
          - {value: 1, labels: '{alertname="HearthbeatRequestsFailing"}'}
          - {value: 1, labels: '{alertname="HearthbeatEventsUnread"}'}
          - {value: 1, labels: '{alertname="HearthbeatRunsQueueing"}'}
          - {value: 1, labels: '{alertname="HearthbeatRunsFailing"}'}
          - {value: 1, labels: '{alertname="HearthbeatNotificationsFailing"}'}

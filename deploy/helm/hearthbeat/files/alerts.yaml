# A counter's series begins at its first event, which increase() cannot see. Where one event
# matters, `X unless X offset` adds the series that are new.
groups:
  - name: hearthbeat
    rules:
      - alert: HearthbeatIngestSilent
        expr: absent_over_time(hearthbeat_ingest_lag_seconds[5m])
        labels: {severity: critical}
        annotations:
          summary: No ingest replica has reported for five minutes.
          description: Either ingest is down and no device can connect, or its metrics do not arrive.

      - alert: HearthbeatIngestLagging
        expr: max(hearthbeat_ingest_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Ingest is {{ $value | humanizeDuration }} behind the devices.
          description: Statuses are that old. Check the broker and ingest's database, or add replicas and partitions.

      - alert: HearthbeatNotListening
        expr: >-
          sum by (cause) (
            (hearthbeat_ingest_gaps_total unless hearthbeat_ingest_gaps_total offset 15m)
            or increase(hearthbeat_ingest_gaps_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The platform could not hear its devices for a while ({{ $labels.cause }}).
          description: That time counts against no device. Check the broker and the way to it.

      - alert: HearthbeatCannotAdmitDevices
        expr: sum(rate(hearthbeat_ingest_refusals_total{cause="unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Devices are turned away because ingest cannot check their passwords.
          description: Check ingest's database.

      - alert: HearthbeatManyRefusals
        expr: sum by (cause) (rate(hearthbeat_ingest_refusals_total{cause!="unavailable"}[5m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over five connections a second are refused ({{ $labels.cause }}).
          description: Look for firmware with wrong credentials, or for someone guessing them.

      - alert: HearthbeatRequestsFailing
        expr: >-
          sum(rate(http_server_request_duration_seconds_count{job=~".*hearthbeat.*", http_response_status_code=~"5.."}[5m]))
            / sum(rate(http_server_request_duration_seconds_count{job=~".*hearthbeat.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail on our side."
          description: A 503 names the service, database or broker that is away.

      - alert: HearthbeatMessageSetAside
        expr: >-
          sum by (job) (
            (hearthbeat_messages_set_aside_total unless hearthbeat_messages_set_aside_total offset 1h)
            or increase(hearthbeat_messages_set_aside_total[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} gave up on a message."
          description: Its log has the cause, and `hearthbeat set-aside replay` tries it again within two days.

      - alert: HearthbeatEventsUnread
        expr: max(min_over_time(hearthbeat_events_unread[15m])) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events are waiting for a service to read them."
          description: They are never dropped, so the broker's disk fills. Look for a service that is down or behind.

      - alert: HearthbeatRunsQueueing
        expr: max(hearthbeat_runs_queued) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} runs are waiting for a hub to accept them."
          description: Check that hubs can reach the broker.

      - alert: HearthbeatRunsFailing
        expr: >-
          sum(increase(hearthbeat_runs_finished_total{status="failed"}[30m])) > 20
          and
          sum(increase(hearthbeat_runs_finished_total{status="failed"}[30m]))
            / sum(increase(hearthbeat_runs_finished_total[30m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of all runs are failing.
          description: Read some of their explanations for a common cause.

      - alert: HearthbeatNotificationsFailing
        expr: >-
          sum(rate(hearthbeat_notifications_attempts_total{outcome="failed"}[30m]))
            / sum(rate(hearthbeat_notifications_attempts_total[30m])) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nearly every attempt to forward a notification fails.
          description: Check that the gateway can reach the targets.

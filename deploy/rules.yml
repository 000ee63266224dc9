# Examples. Every replica reports the same fairness gauges, so those are joined with max.
groups:
  - name: fairness
    rules:
      # A monitor's test allows for being looked at again and again. A threshold on
      # fagtb_fairness_value would alarm on fair models.
      - alert: FairnessBreach
        expr: max by (model, monitor, metric) (fagtb_monitor_state{state="firing"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} breaches its limit on {{ $labels.metric }}"
      - alert: MonitorCannotWork
        expr: max by (model, monitor) (fagtb_monitor_fault) == 1
        labels: {severity: critical}
        annotations:
          summary: "A monitor of {{ $labels.model }} cannot judge all of its rows"
      - alert: MonitorHasNoData
        expr: max by (model, monitor) (fagtb_monitor_state{state="no_data"}) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "A monitor of {{ $labels.model }} has no rows to judge, in all groups or in some"
      - alert: MonitorsAreNotEvaluated
        expr: time() - max(fagtb_monitor_checked_timestamp_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is evaluating the monitors
      - alert: GroupsAreMostlyUnknown
        expr: >
          max by (model, by) (fagtb_fairness_unknown_rows)
          / on (model) group_left max by (model) (fagtb_fairness_rows) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Most decisions of {{ $labels.model }} have no {{ $labels.by }}"
      # It can come before a breach, or be harmless, so it pages nobody.
      - alert: InputHasShifted
        expr: max by (model, input) (fagtb_input_shifted) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.input }} of {{ $labels.model }} has shifted, overall or in a group"
      - alert: WebhookWasGivenUp
        expr: max(delta(fagtb_webhook_deliveries{status="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: An alert could not be delivered

  - name: service
    rules:
      - alert: ReplicaIsDown
        expr: up{job="fagtb"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: DatabaseIsDown
        expr: fagtb_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
      - alert: DeletionIsStuck
        expr: max(fagtb_pending_deletions) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Data that was deleted is still stored
      - alert: RequestsFail
        expr: >
          sum(rate(fagtb_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(fagtb_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests get a 5xx
      - alert: LogCommitsAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(fagtb_log_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Predictions are waiting for the database
      - alert: ShadowFails
        expr: max by (model, version) (delta(fagtb_shadow_failed_rows[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The shadow of {{ $labels.model }} cannot score some records"

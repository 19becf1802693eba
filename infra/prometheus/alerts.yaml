# Every API process gives the same figures, from Redis. So these take the max over instances, never their sum.
groups:
  - name: stackhand
    rules:
      - alert: StackhandDown
        expr: max(up{job="stackhand"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No API process gives metrics
          description: The API or Redis is down, or the token of Prometheus is no longer valid. Ask /readyz.

      - alert: StackhandNoWorker
        expr: max by (target) (stackhand_queue_depth) > 0 and max by (target) (stackhand_workers) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Requests for {{ $labels.target }} wait, and no worker takes it
          description: Start a worker. If they scale to zero, look for "waking a worker" in the API's log.

      - alert: StackhandQueueSlow
        expr: max by (target) (stackhand_queue_oldest_age_seconds) > 1200
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A request for {{ $labels.target }} has waited {{ $value | humanizeDuration }}
          description: '"stackhand status REQUEST" says what it waits for.'

      - alert: StackhandChangesFailing
        expr: |
          max by (target) (sum by (target, instance) (
            increase(stackhand_requests_total{action=~"apply|destroy|rollback", status="failed"}[30m])
          )) > 2.5
          and
          max by (target) (
            sum by (target, instance) (increase(stackhand_requests_total{action=~"apply|destroy|rollback", status="failed"}[30m]))
            / sum by (target, instance) (increase(stackhand_requests_total{action=~"apply|destroy|rollback"}[30m]))
          ) > 0.25
        labels: { severity: warning }
        annotations:
          summary: Over a quarter of the changes to {{ $labels.target }} fail
          description: stackhand_request_errors_total has the codes.

      - alert: StackhandTargetUnreachable
        expr: max by (target) (increase(stackhand_retries_total{cause="unreachable"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Workers cannot reach {{ $labels.target }}
          description: Run "stackhand doctor" where a worker runs.

      - alert: StackhandDrift
        expr: max by (target) (stackhand_stacks{drift="drifted"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} stacks on {{ $labels.target }} have drifted"
          description: '"stackhand drift" lists them.'

      - alert: StackhandCallbacksLost
        expr: max(increase(stackhand_callback_attempts_total{outcome="failed"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A callback was given up
          description: A worker's log has "callback failed". "stackhand redeliver REQUEST" sends it again.

      - alert: StackhandOutboxStuck
        expr: max(stackhand_outbox_overdue_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A callback or chat message is {{ $value | humanizeDuration }} overdue
          description: No worker runs, or a slow receiver fills its share of the slots.

      - alert: StackhandStorageFilling
        expr: max(stackhand_storage_used_ratio) > 0.8
        labels: { severity: warning }
        annotations:
          summary: A caller has used {{ $value | humanizePercentage }} of limits.storage
          description: Its requests are refused at 100%. "stackhand doctor" names it.

# Prometheus alert rules. docs/monitoring.md says what to do about each.
# Every web process reports the same figures, so they are joined with max, never sum.
groups:
  - name: sagashop
    rules:
      - alert: ShopNotScraped
        expr: absent(sagashop_database_up)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No web process gives metrics, so no other alert can fire.

      - alert: DatabaseDown
        expr: min by (service) (sagashop_database_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The {{ $labels.service }} database does not answer.

      - alert: FallbackInUse
        expr: max by (setting) (sagashop_fallback) > 0
        labels: {severity: page}
        annotations:
          summary: SAGASHOP_{{ $labels.setting }} is not set, so a stand-in is in use.

      - alert: OutboxStuck
        expr: max(sagashop_oldest_unsent_outbox_age_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Orders are accepted, but their messages do not reach the broker.

      - alert: ConnectorStopped
        expr: max by (slot) (sagashop_slot_active) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Nothing reads the slot {{ $labels.slot }}, so PostgreSQL's log is piling up.

      # Keep this well below both the free disk and max_slot_wal_keep_size.
      - alert: SlotKeepsTooMuch
        expr: max by (slot) (sagashop_slot_kept_bytes) > 2^30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The slot {{ $labels.slot }} keeps over 1 GB of PostgreSQL's log.

      - alert: SweepBehind
        expr: max(sagashop_sweep_lag_seconds) > 120
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Stalled sagas are not being sent again.

      - alert: SagaSlow
        expr: |
          max(sagashop_oldest_unfinished_saga_age_seconds) > 300
            unless max(sagashop_oldest_unchallenged_saga_age_seconds) <= 300
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: A saga has been running for over five minutes.

      - alert: SagaOverdue
        expr: max(sagashop_overdue_sagas) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A saga is past its deadline, and may hold money or stock.

      - alert: DeadLetters
        expr: max by (service) (sagashop_dead_letters) > 0
        labels: {severity: ticket}
        annotations:
          summary: The {{ $labels.service }} service has parked a message.

      - alert: ConfirmationsLate
        expr: max(sagashop_late_confirmations) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Customers have paid, and have had no mail.

      - alert: RefundsLate
        expr: max(sagashop_late_refunds) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A refund was accepted, and has not finished.

      - alert: ManyCompensations
        expr: |
          sum(max by (reason) (sagashop_recent_compensations))
            / (sum(max by (state) (sagashop_recent_sagas)) >= 20) > 0.5
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: More than half of the latest orders were compensated.

# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  # Fires only once the last web process is gone.
  - interval: 1m
    input_series:
      - {series: 'sagashop_database_up{instance="a"}', values: 1x2 stale}
      - {series: 'sagashop_database_up{instance="b"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ShopNotScraped, eval_time: 9m, exp_alerts: []}
      - alertname: ShopNotScraped
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No web process gives metrics, so no other alert can fire.

  # A blip is not an outage.
  - interval: 1m
    input_series:
      - {series: 'sagashop_database_up{service="payments"}', values: 1 0 1 0x9}
      - {series: 'sagashop_database_up{service="orders"}', values: 1x12}
    alert_rule_test:
      - {alertname: DatabaseDown, eval_time: 1m, exp_alerts: []}
      - alertname: DatabaseDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, service: payments}
            exp_annotations:
              summary: The payments database does not answer.

  # A row that waits a moment is normal.
  - interval: 1m
    input_series:
      - {series: 'sagashop_oldest_unsent_outbox_age_seconds', values: 1x5 60+60x9}
    alert_rule_test:
      - {alertname: OutboxStuck, eval_time: 5m, exp_alerts: []}
      - alertname: OutboxStuck
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Orders are accepted, but their messages do not reach the broker.

  # A restart of Connect is not an outage. A connector that stays away pages long before 1 GB.
  - interval: 1m
    input_series:
      - {series: 'sagashop_slot_active{slot="sagashop_outbox"}', values: 1 0 1 0x9}
      - {series: 'sagashop_slot_kept_bytes{slot="sagashop_outbox"}', values: 0+16e6x12}
    alert_rule_test:
      - {alertname: ConnectorStopped, eval_time: 4m, exp_alerts: []}
      - {alertname: SlotKeepsTooMuch, eval_time: 12m, exp_alerts: []}
      - alertname: ConnectorStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, slot: sagashop_outbox}
            exp_annotations:
              summary: Nothing reads the slot sagashop_outbox, so PostgreSQL's log is piling up.

  # A connector that cannot reach Kafka stays connected to its slot, and confirms nothing.
  - interval: 1m
    input_series:
      - {series: 'sagashop_slot_active{slot="sagashop_outbox"}', values: 1x9}
      - {series: 'sagashop_slot_kept_bytes{slot="sagashop_outbox"}', values: 0+200e6x9}
    alert_rule_test:
      - {alertname: ConnectorStopped, eval_time: 9m, exp_alerts: []}
      - {alertname: SlotKeepsTooMuch, eval_time: 5m, exp_alerts: []}
      - alertname: SlotKeepsTooMuch
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, slot: sagashop_outbox}
            exp_annotations:
              summary: The slot sagashop_outbox keeps over 1 GB of PostgreSQL's log.

  # A saga waits one interval for the sweep.
  - interval: 1m
    input_series:
      - {series: 'sagashop_sweep_lag_seconds', values: 10x5 70+60x9}
    alert_rule_test:
      - {alertname: SweepBehind, eval_time: 5m, exp_alerts: []}
      - alertname: SweepBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Stalled sagas are not being sent again.

  # Fires well before the hold expires.
  - interval: 1m
    input_series:
      - {series: 'sagashop_oldest_unfinished_saga_age_seconds', values: 0+60x15}
    alert_rule_test:
      - {alertname: SagaSlow, eval_time: 5m, exp_alerts: []}
      - alertname: SagaSlow
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A saga has been running for over five minutes.

  # A customer who walks away from the bank's page needs nobody.
  - interval: 1m
    input_series:
      - {series: 'sagashop_oldest_unfinished_saga_age_seconds', values: 0+60x15}
      - {series: 'sagashop_oldest_unchallenged_saga_age_seconds', values: 1x15}
    alert_rule_test:
      - {alertname: SagaSlow, eval_time: 8m, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'sagashop_late_refunds', values: 1x20}
    alert_rule_test:
      - {alertname: RefundsLate, eval_time: 10m, exp_alerts: []}
      - alertname: RefundsLate
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: A refund was accepted, and has not finished.

  # One that the sweep cancels at once wakes nobody.
  - interval: 1m
    input_series:
      - {series: 'sagashop_overdue_sagas', values: 0 1 0 1x9}
    alert_rule_test:
      - {alertname: SagaOverdue, eval_time: 1m, exp_alerts: []}
      - alertname: SagaOverdue
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: A saga is past its deadline, and may hold money or stock.

  # Two web processes make one alert.
  - interval: 1m
    input_series:
      - {series: 'sagashop_dead_letters{service="orders",instance="a"}', values: 0 0 1x5}
      - {series: 'sagashop_dead_letters{service="orders",instance="b"}', values: 0 0 1x5}
    alert_rule_test:
      - {alertname: DeadLetters, eval_time: 1m, exp_alerts: []}
      - alertname: DeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, service: orders}
            exp_annotations:
              summary: The orders service has parked a message.

  # A short outage of the mail server heals by itself.
  - interval: 1m
    input_series:
      - {series: 'sagashop_late_confirmations', values: 3x10 0 1x20}
    alert_rule_test:
      - {alertname: ConfirmationsLate, eval_time: 10m, exp_alerts: []}
      - alertname: ConfirmationsLate
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Customers have paid, and have had no mail.

  - interval: 1m
    input_series:
      - {series: 'sagashop_fallback{setting="STRIPE_KEY"}', values: 0x2 1x5}
      - {series: 'sagashop_fallback{setting="SMTP_URL"}', values: 0x8}
    alert_rule_test:
      - {alertname: FallbackInUse, eval_time: 2m, exp_alerts: []}
      - alertname: FallbackInUse
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, setting: STRIPE_KEY}
            exp_annotations:
              summary: SAGASHOP_STRIPE_KEY is not set, so a stand-in is in use.

  # A few orders prove nothing.
  - interval: 1m
    input_series:
      - {series: 'sagashop_recent_sagas{state="CANCELLED"}', values: 5x10 15x10}
      - {series: 'sagashop_recent_sagas{state="COMPLETED"}', values: 0x10 10x10}
      - {series: 'sagashop_recent_compensations{reason="card_declined"}', values: 5x10 15x10}
    alert_rule_test:
      - {alertname: ManyCompensations, eval_time: 10m, exp_alerts: []}
      - alertname: ManyCompensations
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: More than half of the latest orders were compensated.

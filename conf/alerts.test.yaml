# promtool test rules conf/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: each kind of warning alerts at once, and ends soon after its risk
    interval: 1m
    input_series:
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_expiring"}
        values: 0x4 1x9 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_lost"}
        values: 0x4 2x9 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="disk_filling"}
        values: 0x4 3x9 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="size_limit"}
        values: 0x4 4x9 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="overdue"}
        values: 0x4 5x9 0x20
    alert_rule_test:
      - {alertname: ElmanUnreadExpiring, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanUnreadExpiring
        eval_time: 5m
        exp_alerts: &unread-expiring
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: Unread records are about to expire, for 1 pair(s) of topic and group
              description: Run `elman risks` for the deadlines. Bring the consumer back, or lengthen the retention before then.
              runbook: docs/runbooks/consumer-is-down.md
      - {alertname: ElmanUnreadExpiring, eval_time: 25m, exp_alerts: []}
      - {alertname: ElmanUnreadLost, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanUnreadLost
        eval_time: 5m
        exp_alerts: &unread-lost
          - exp_labels: {job: elman, severity: critical}
            exp_annotations:
              summary: Records expired before a consumer group read them
              description: Run `elman lag`, and see `elman audit list --since 1h`. Bring the consumer back before more expire.
              runbook: docs/runbooks/consumer-is-down.md
      - {alertname: ElmanUnreadLost, eval_time: 25m, exp_alerts: []}
      - {alertname: ElmanDiskFilling, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanDiskFilling
        eval_time: 5m
        exp_alerts: &disk-filling
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: 3 broker disk(s) are nearly full, or will be within a day
              description: Run `elman risks` for the deadlines, and `elman usage` for who writes. Free space or add some.
              runbook: docs/runbooks/disks-are-filling.md
      - {alertname: ElmanDiskFilling, eval_time: 25m, exp_alerts: []}
      - {alertname: ElmanSizeLimit, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanSizeLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: retention.bytes expires records younger than the minimum in 4 topic(s)
              description: Run `elman risks` for the size that each needs. Check `elman usage`, then raise retention.bytes.
              runbook: docs/runbooks/disks-are-filling.md
      - {alertname: ElmanSizeLimit, eval_time: 25m, exp_alerts: []}
      - {alertname: ElmanDataOverdue, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanDataOverdue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: 5 topic(s) keep records past the maximum, or are about to
              description: Run `elman risks`, which names each cause and what removes the records.
              runbook: docs/runbooks/disks-are-filling.md
      - {alertname: ElmanDataOverdue, eval_time: 25m, exp_alerts: []}

  - name: notices alarm nobody, though their losses are counted
    interval: 1m
    input_series:
      - series: elman_risks{job="elman", instance="a", risk="unread_expiring"}
        values: 0x4 1x9 0x20
      - series: elman_risks{job="elman", instance="a", risk="unread_lost"}
        values: 0x4 1x9 0x20
      - series: elman_risks{job="elman", instance="a", risk="disk_filling"}
        values: 0x4 1x9 0x20
      - series: elman_risks{job="elman", instance="a", risk="size_limit"}
        values: 0x4 1x9 0x20
      - series: elman_risks{job="elman", instance="a", risk="overdue"}
        values: 0x4 1x9 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_expiring"}
        values: 0x35
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_lost"}
        values: 0x35
      - series: elman_risk_warnings{job="elman", instance="a", risk="disk_filling"}
        values: 0x35
      - series: elman_risk_warnings{job="elman", instance="a", risk="size_limit"}
        values: 0x35
      - series: elman_risk_warnings{job="elman", instance="a", risk="overdue"}
        values: 0x35
      - series: process_start_time_seconds{job="elman", instance="a"}
        values: 0x35
      - series: elman_unread_records_lost_total{job="elman", instance="a"}
        values: 0x4 100+100x9 1000x20
    alert_rule_test:
      - {alertname: ElmanUnreadExpiring, eval_time: 6m, exp_alerts: []}
      - {alertname: ElmanUnreadLost, eval_time: 6m, exp_alerts: []}
      - {alertname: ElmanDiskFilling, eval_time: 6m, exp_alerts: []}
      - {alertname: ElmanSizeLimit, eval_time: 6m, exp_alerts: []}
      - {alertname: ElmanDataOverdue, eval_time: 6m, exp_alerts: []}
      - {alertname: ElmanUnreadLost, eval_time: 12m, exp_alerts: []}
      - {alertname: ElmanUnreadLost, eval_time: 20m, exp_alerts: []}

  - name: a change of leader neither ends nor doubles an alert, with a gap or with an overlap
    interval: 1m
    input_series:
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_expiring"}
        values: 1x19 stale
      - series: elman_risk_warnings{job="elman", instance="b", risk="unread_expiring"}
        values: 0x22 1x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_lost"}
        values: 2x19 stale
      - series: elman_risk_warnings{job="elman", instance="b", risk="unread_lost"}
        values: 0x22 2x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="disk_filling"}
        values: 3x24 0x20
      - series: elman_risk_warnings{job="elman", instance="b", risk="disk_filling"}
        values: 0x19 3x25
      - series: elman_blind_spots{job="elman", instance="a"}
        values: 1x19 stale
      - series: elman_blind_spots{job="elman", instance="b"}
        values: 0x22 1x20
    alert_rule_test:
      - {alertname: ElmanUnreadExpiring, eval_time: 22m, exp_alerts: *unread-expiring}
      - {alertname: ElmanUnreadExpiring, eval_time: 23m, exp_alerts: *unread-expiring}
      - {alertname: ElmanUnreadLost, eval_time: 22m, exp_alerts: *unread-lost}
      - {alertname: ElmanUnreadLost, eval_time: 23m, exp_alerts: *unread-lost}
      - {alertname: ElmanDiskFilling, eval_time: 22m, exp_alerts: *disk-filling}
      - {alertname: ElmanBlindSpots, eval_time: 29m, exp_alerts: []}
      - alertname: ElmanBlindSpots
        eval_time: 31m
        exp_alerts: &blind-spots
          - exp_labels: {job: elman, severity: info}
            exp_annotations:
              summary: elman cannot see part of the cluster, and would miss a risk there
              description: Run `elman risks`, which says what is unseen and why. Most often an ACL is missing or a broker is down.
              runbook: docs/metrics.md#when-elman-cannot-see

  - name: a blind spot that lasts for one round is quiet
    interval: 1m
    input_series:
      - series: elman_blind_spots{job="elman", instance="a"}
        values: 0 1x10 0x30
    alert_rule_test:
      - {alertname: ElmanBlindSpots, eval_time: 11m, exp_alerts: []}
      - {alertname: ElmanBlindSpots, eval_time: 32m, exp_alerts: []}

  - name: a loss whose warning no scrape saw alerts for ten minutes
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="elman", instance="a"}
        values: 0x40
      - series: elman_risks{job="elman", instance="a", risk="unread_lost"}
        values: 0x40
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_lost"}
        values: 0x40
      - series: elman_unread_records_lost_total{job="elman", instance="a"}
        values: 0x19 2970x20
    alert_rule_test:
      - {alertname: ElmanUnreadLost, eval_time: 19m, exp_alerts: []}
      - {alertname: ElmanUnreadLost, eval_time: 21m, exp_alerts: *unread-lost}
      - {alertname: ElmanUnreadLost, eval_time: 32m, exp_alerts: []}

  - name: a loss that was counted before the first scrape alerts
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="elman", instance="a"}
        values: _x20 1150x20
      - series: elman_risks{job="elman", instance="a", risk="unread_lost"}
        values: _x20 0x20
      - series: elman_risk_warnings{job="elman", instance="a", risk="unread_lost"}
        values: _x20 0x20
      - series: elman_unread_records_lost_total{job="elman", instance="a"}
        values: _x20 2970x20
    alert_rule_test:
      - {alertname: ElmanUnreadLost, eval_time: 20m, exp_alerts: *unread-lost}
      - {alertname: ElmanUnreadLost, eval_time: 32m, exp_alerts: []}

  - name: looks that stop alert after 150 sweeps, until a new leader has looked
    interval: 1m
    input_series:
      - series: elman_last_watch_timestamp_seconds{job="elman", instance="a"}
        values: 60x39 stale
      - series: elman_sweeps_total{job="elman", instance="a", outcome="ok"}
        values: 0+6x39 stale
      - series: elman_last_watch_timestamp_seconds{job="elman", instance="b"}
        values: 0x42 2580x10
      - series: elman_sweeps_total{job="elman", instance="b", outcome="ok"}
        values: 0x40 6+6x12
    alert_rule_test:
      - {alertname: ElmanNoRecentWatch, eval_time: 25m, exp_alerts: []}
      - alertname: ElmanNoRecentWatch
        eval_time: 31m
        exp_alerts: &no-recent-watch
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: elman sweeps, but its looks for risks fail or do not end
              description: The other alerts about risks are out of date. Run `elman risks`, and see the leader's log.
              runbook: docs/metrics.md#when-elman-cannot-see
      - {alertname: ElmanNoRecentWatch, eval_time: 42m, exp_alerts: *no-recent-watch}
      - {alertname: ElmanNoRecentWatch, eval_time: 43m, exp_alerts: []}

  - name: rounds that are an hour apart are recent enough at an interval of a minute
    interval: 1m
    input_series:
      - series: elman_last_watch_timestamp_seconds{job="elman", instance="a"}
        values: 60x60 3660x60
      - series: elman_sweeps_total{job="elman", instance="a", outcome="ok"}
        values: 0+1x120
    alert_rule_test:
      - {alertname: ElmanNoRecentWatch, eval_time: 60m, exp_alerts: []}
      - {alertname: ElmanNoRecentWatch, eval_time: 120m, exp_alerts: []}

  - name: watching that is turned off just before a round, and a standby, need no look
    interval: 1m
    input_series:
      - series: elman_last_watch_timestamp_seconds{job="elman", instance="a"}
        values: 0x29 1800x10 0x40
      - series: elman_sweeps_total{job="elman", instance="a", outcome="ok"}
        values: 0+6x80
      - series: elman_last_watch_timestamp_seconds{job="elman", instance="b"}
        values: 0x80
    alert_rule_test:
      - {alertname: ElmanNoRecentWatch, eval_time: 29m, exp_alerts: []}
      - {alertname: ElmanNoRecentWatch, eval_time: 44m, exp_alerts: []}
      - {alertname: ElmanNoRecentWatch, eval_time: 80m, exp_alerts: []}

  - name: a change on a long-running node alerts for ten minutes
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="elman", instance="a"}
        values: 0x40
      - series: elman_corrections_total{job="elman", instance="a", lane="events", reason="below_min"}
        values: 0x19 1x20
      - series: elman_admin_config_changes_total{job="elman", instance="a"}
        values: 0x19 2x20
    alert_rule_test:
      - {alertname: ElmanCorrectedTopics, eval_time: 19m, exp_alerts: []}
      - alertname: ElmanCorrectedTopics
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: elman, lane: events, reason: below_min, severity: info}
            exp_annotations:
              summary: "elman corrected topics of lane events: below_min"
              description: See `elman audit list --since 15m`. After below_min, check whether records were lost.
      - {alertname: ElmanCorrectedTopics, eval_time: 32m, exp_alerts: []}
      - {alertname: ElmanTopicConfigChanged, eval_time: 19m, exp_alerts: []}
      - alertname: ElmanTopicConfigChanged
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: elman, severity: info}
            exp_annotations:
              summary: A topic's config was changed through elman's API or console
              description: See who changed what with `elman audit list --since 15m`.
      - {alertname: ElmanTopicConfigChanged, eval_time: 32m, exp_alerts: []}

  - name: a correction right after a restart alerts, though the counter looks the same
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="elman", instance="a"}
        values: 0x19 1190x20
      - series: elman_corrections_total{job="elman", instance="a", lane="events", reason="below_min"}
        values: 1x40
    alert_rule_test:
      - {alertname: ElmanCorrectedTopics, eval_time: 19m, exp_alerts: []}
      - alertname: ElmanCorrectedTopics
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: elman, lane: events, reason: below_min, severity: info}
            exp_annotations:
              summary: "elman corrected topics of lane events: below_min"
              description: See `elman audit list --since 15m`. After below_min, check whether records were lost.
      - {alertname: ElmanCorrectedTopics, eval_time: 32m, exp_alerts: []}

  - name: a standby needs no sweeps, a failover is quiet, and nodes that vanish are not
    interval: 1m
    input_series:
      - series: elman_last_successful_sweep_timestamp_seconds{job="elman", instance="a"}
        values: 0+60x9 540x10 stale
      - series: elman_last_successful_sweep_timestamp_seconds{job="elman", instance="b"}
        values: 0x9 600+60x10 stale
      - series: elman_leader{job="elman", instance="a"}
        values: 1x8 0x11
      - series: elman_leader{job="elman", instance="b"}
        values: 0x9 1x10
    alert_rule_test:
      - {alertname: ElmanNoLeader, eval_time: 9m, exp_alerts: []}
      - {alertname: ElmanNoLeader, eval_time: 12m, exp_alerts: []}
      - {alertname: ElmanSeveralLeaders, eval_time: 19m, exp_alerts: []}
      - {alertname: ElmanNoRecentSweep, eval_time: 19m, exp_alerts: []}
      - {alertname: ElmanNoRecentSweep, eval_time: 27m, exp_alerts: []}
      - alertname: ElmanNoRecentSweep
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: elman, severity: critical}
            exp_annotations:
              summary: No elman node has finished a sweep for over 5 minutes
              description: Retention is not being kept. Run `elman doctor` on a node.

  - name: nodes that never reach Kafka do not count as matching nothing
    interval: 1m
    input_series:
      - series: elman_last_successful_sweep_timestamp_seconds{job="elman", instance="a"}
        values: 0x40
      - series: elman_leader{job="elman", instance="a"}
        values: 0x40
      - series: elman_topics{job="elman", instance="a", state="ok"}
        values: 0x40
    alert_rule_test:
      - alertname: ElmanNoRecentSweep
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: elman, severity: critical}
            exp_annotations:
              summary: No elman node has finished a sweep for over 5 minutes
              description: Retention is not being kept. Run `elman doctor` on a node.
      - {alertname: ElmanNoLeader, eval_time: 1m, exp_alerts: []}
      - alertname: ElmanNoLeader
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: elman, severity: critical}
            exp_annotations:
              summary: No elman node leads, so no topic is shortened
              description: Check `elman status`. The group's coordinator is away, or every node is unfit or a dry run.
      - {alertname: ElmanNoTopicMatched, eval_time: 30m, exp_alerts: []}

  - name: nodes that run alone
    interval: 1m
    input_series:
      - series: elman_leader{job="elman", instance="a"}
        values: 1x10
      - series: elman_leader{job="elman", instance="b"}
        values: 1x10
    alert_rule_test:
      - {alertname: ElmanSeveralLeaders, eval_time: 4m, exp_alerts: []}
      - alertname: ElmanSeveralLeaders
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: 2 elman nodes correct topics at once
              description: Run `elman doctor` for a missing ACL. Nodes of different groups need a scrape job each.

  - name: topics that stay held, failing or contested
    interval: 1m
    input_series:
      - series: elman_held_topics{job="elman", instance="a", hold="unread"}
        values: 0 3x20 0
      - series: elman_held_topics{job="elman", instance="b", hold="unread"}
        values: 0x22
      - series: elman_topics{job="elman", instance="a", state="failed"}
        values: 0 2x20 0
      - series: elman_contested_topics{job="elman", instance="a"}
        values: 0 1x20 0
    alert_rule_test:
      - {alertname: ElmanTopicsHeld, eval_time: 15m, exp_alerts: []}
      - alertname: ElmanTopicsHeld
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: elman, hold: unread, severity: warning}
            exp_annotations:
              summary: "elman holds the cut of 3 topic(s): unread"
              description: They keep more than the policy allows. `elman plan` says why, and what ends each hold.
      - {alertname: ElmanTopicsHeld, eval_time: 22m, exp_alerts: []}
      - {alertname: ElmanTopicsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: ElmanTopicsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: elman cannot read or correct 2 topic(s)
              description: Run `elman status` and `elman doctor`. The audit log has the broker's words.
      - {alertname: ElmanTopicsFailing, eval_time: 22m, exp_alerts: []}
      - {alertname: ElmanTopicsContested, eval_time: 0m, exp_alerts: []}
      - alertname: ElmanTopicsContested
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: Another writer keeps changing the retention of 1 topic(s)
              description: Find them with `elman audit list --since 1h`. Stop that writer, or exclude the topics.

  - name: the leader's topics go out of sight, while a standby never had any
    interval: 1m
    input_series:
      - series: elman_last_successful_sweep_timestamp_seconds{job="elman", instance="a"}
        values: 0+60x40
      - series: elman_topics{job="elman", instance="a", state="ok"}
        values: 5x19 0x20
      - series: elman_topics{job="elman", instance="b", state="ok"}
        values: 0x40
    alert_rule_test:
      - {alertname: ElmanNoTopicMatched, eval_time: 19m, exp_alerts: []}
      - {alertname: ElmanNoTopicMatched, eval_time: 34m, exp_alerts: []}
      - alertname: ElmanNoTopicMatched
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: elman sweeps, but manages no topic
              description: Run `elman doctor`. The lanes and rules match nothing, or ACLs hide the topics.

  - name: a roll-out gets ten minutes, and one node's trouble names that node
    interval: 1m
    input_series:
      - series: elman_policies_differ{job="elman", instance="a"}
        values: 0 1x20
      - series: elman_config_last_reload_successful{job="elman", instance="a"}
        values: 1x20
      - series: elman_config_last_reload_successful{job="elman", instance="b"}
        values: 1 0x20
      - series: elman_audit_writable{job="elman", instance="b"}
        values: 1 0x20
    alert_rule_test:
      - {alertname: ElmanPoliciesDiffer, eval_time: 10m, exp_alerts: []}
      - alertname: ElmanPoliciesDiffer
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: elman, severity: warning}
            exp_annotations:
              summary: elman's nodes have different policies
              description: A failover would change the policy in force. `elman status` shows which nodes differ.
      - {alertname: ElmanReloadFailed, eval_time: 5m, exp_alerts: []}
      - alertname: ElmanReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: elman, instance: b, severity: warning}
            exp_annotations:
              summary: elman on b refused its edited config
              description: The old one stays in force, but a restart would fail. Run `elman config check` there.
      - {alertname: ElmanAuditUnwritable, eval_time: 2m, exp_alerts: []}
      - alertname: ElmanAuditUnwritable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: elman, instance: b, severity: warning}
            exp_annotations:
              summary: elman on b cannot write its audit log, so it changes nothing
              description: Run `elman doctor` there. Most often the disk of the state folder is full.

  - name: a notification target that fails on the leader alone
    interval: 1m
    input_series:
      - series: elman_notify_failing{job="elman", instance="a", target="ops"}
        values: 0 1x20
      - series: elman_notify_failing{job="elman", instance="b", target="ops"}
        values: 0x20
      - series: elman_notify_failing{job="elman", instance="a", target="mail"}
        values: 0 1x4 0x20
    alert_rule_test:
      - {alertname: ElmanNotifyFailing, eval_time: 10m, exp_alerts: []}
      - alertname: ElmanNotifyFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: elman, target: ops, severity: warning}
            exp_annotations:
              summary: elman cannot send its notifications to ops
              description: Their lines are kept. Run `elman doctor` for the cause, and then `elman notify test`.
              runbook: docs/notifications.md#when-a-target-fails

  - name: a target that is down counts only if it was elman
    interval: 1m
    input_series:
      - series: up{job="elman", instance="a"}
        values: 1 0x30
      - series: elman_build_info{job="elman", instance="a"}
        values: 1 stale
      - series: up{job="elman", instance="another-program"}
        values: 0x30
    alert_rule_test:
      - {alertname: ElmanNodeDown, eval_time: 5m, exp_alerts: []}
      - alertname: ElmanNodeDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: elman, instance: a, severity: warning}
            exp_annotations:
              summary: elman on a does not answer scrapes
              description: See its log. After a bad config it exits 2, and systemd does not restart it.

  - name: adjusting is reported across a change of leader, and is critical once it can do no more
    interval: 1m
    input_series:
      - series: elman_adjusted_topics{job="elman", instance="a", reason="disk_pressure"}
        values: 0 2x10 0 0 2x5 0x20
      - series: elman_adjustments_stopped{job="elman", instance="a", reason="disk_pressure"}
        values: 0x5 1x5 0x20
    alert_rule_test:
      - {alertname: ElmanTopicsAdjusted, eval_time: 0m, exp_alerts: []}
      - alertname: ElmanTopicsAdjusted
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: elman, reason: disk_pressure, severity: info}
            exp_annotations:
              summary: "elman has adjusted the retention of 2 topic(s): disk_pressure"
              description: That only gains time. `elman status` names the consumer or the disk that needs it.
      - {alertname: ElmanTopicsAdjusted, eval_time: 26m, exp_alerts: []}
      - {alertname: ElmanAdjustingStopped, eval_time: 5m, exp_alerts: []}
      - alertname: ElmanAdjustingStopped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: elman, reason: disk_pressure, severity: critical}
            exp_annotations:
              summary: "elman has done what it may for 1 topic(s) or disk(s): disk_pressure"
              description: Unread records will expire, or a disk will fill. `elman plan` says what is missing.
              runbook: docs/runbooks/disks-are-filling.md
      - {alertname: ElmanAdjustingStopped, eval_time: 18m, exp_alerts: []}

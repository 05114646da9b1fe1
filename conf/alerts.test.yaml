# promtool test rules conf/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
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

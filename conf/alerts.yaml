# Prometheus alert rules for elman; see docs/metrics.md.
# They take the nodes of one scrape job for one group on one cluster, whatever the job is called.
groups:
  - name: elman
    rules:
      # The alerts about risks read the last 5 minutes, because a new leader reports no risk until its first look ends.
      # They have no `for`, because elman itself keeps a value near a threshold from flapping.
      - alert: ElmanUnreadExpiring
        expr: max by (job) (max_over_time(elman_risk_warnings{risk="unread_expiring"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Unread records are about to expire, for {{ $value }} pair(s) of topic and group
          description: Run `elman risks` for the deadlines. Bring the consumer back, or lengthen the retention before then.
          runbook: docs/runbooks/consumer-is-down.md

      # The counter finds a loss whose warning came and went between two scrapes, or before the first one.
      # It counts whatever warn_of says, so it is ignored where a loss was a notice within the last day.
      - alert: ElmanUnreadLost
        expr: |
          max by (job) (max_over_time(elman_risk_warnings{risk="unread_lost"}[10m])) > 0
          or (
            sum by (job) (
              (elman_unread_records_lost_total and on (job, instance) (time() - process_start_time_seconds < 600))
              or increase(elman_unread_records_lost_total[10m])
            ) > 0
            unless max by (job) (max_over_time(elman_risks{risk="unread_lost"}[1d]))
              > max by (job) (max_over_time(elman_risk_warnings{risk="unread_lost"}[1d]))
          )
        labels: {severity: critical}
        annotations:
          summary: Records expired before a consumer group read them
          description: Run `elman lag`, and see `elman audit list --since 1h`. Bring the consumer back before more expire.
          runbook: docs/runbooks/consumer-is-down.md

      - alert: ElmanDiskFilling
        expr: max by (job) (max_over_time(elman_risk_warnings{risk="disk_filling"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} broker disk(s) are nearly full, or will be within a day"
          description: Run `elman risks` for the deadlines, and `elman usage` for who writes. Free space or add some.
          runbook: docs/runbooks/disks-are-filling.md

      - alert: ElmanSizeLimit
        expr: max by (job) (max_over_time(elman_risk_warnings{risk="size_limit"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: retention.bytes expires records younger than the minimum in {{ $value }} topic(s)
          description: Run `elman risks` for the size that each needs. Check `elman usage`, then raise retention.bytes.
          runbook: docs/runbooks/disks-are-filling.md

      - alert: ElmanDataOverdue
        expr: max by (job) (max_over_time(elman_risk_warnings{risk="overdue"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} topic(s) keep records past the maximum, or are about to"
          description: Run `elman risks`, which names each cause and what removes the records.
          runbook: docs/runbooks/disks-are-filling.md

      - alert: ElmanBlindSpots
        expr: max by (job) (max_over_time(elman_blind_spots[5m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: elman cannot see part of the cluster, and would miss a risk there
          description: Run `elman risks`, which says what is unseen and why. Most often an ACL is missing or a broker is down.
          runbook: docs/metrics.md#when-elman-cannot-see

      # Rounds are up to 60 sweeps apart, so the age of the last look is counted in sweeps, which suits any interval.
      # The timestamp is 0 on a standby, before the first look, and while watching is off.
      - alert: ElmanNoRecentWatch
        expr: |
          (time() - (max by (job) (max_over_time(elman_last_watch_timestamp_seconds[5m])) > 0) > 900)
          * max by (job) (sum by (job, instance) (rate(elman_sweeps_total{outcome!="failed"}[30m])))
          > 150
        labels: {severity: warning}
        annotations:
          summary: elman sweeps, but its looks for risks fail or do not end
          description: The other alerts about risks are out of date. Run `elman risks`, and see the leader's log.
          runbook: docs/metrics.md#when-elman-cannot-see

      # increase() misses what a node counted before it was first scraped, and its first sweep comes at once.
      # So a young process counts with all that it has.
      - alert: ElmanCorrectedTopics
        expr: |
          sum by (job, lane, reason) (
            (elman_corrections_total and on (job, instance) (time() - process_start_time_seconds < 600))
            or increase(elman_corrections_total[10m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: "elman corrected topics of lane {{ $labels.lane }}: {{ $labels.reason }}"
          description: See `elman audit list --since 15m`. After below_min, check whether records were lost.

      - alert: ElmanTopicConfigChanged
        expr: |
          sum by (job) (
            (elman_admin_config_changes_total and on (job, instance) (time() - process_start_time_seconds < 600))
            or increase(elman_admin_config_changes_total[10m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: A topic's config was changed through elman's API or console
          description: See who changed what with `elman audit list --since 15m`.

      # Over a day, so that it goes on firing when every node has vanished from service discovery.
      - alert: ElmanNoRecentSweep
        expr: time() - max by (job) (max_over_time(elman_last_successful_sweep_timestamp_seconds[1d])) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No elman node has finished a sweep for over 5 minutes
          description: Retention is not being kept. Run `elman doctor` on a node.

      - alert: ElmanNoLeader
        expr: max by (job) (elman_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No elman node leads, so no topic is shortened
          description: Check `elman status`. The group's coordinator is away, or every node is unfit or a dry run.

      - alert: ElmanSeveralLeaders
        expr: sum by (job) (elman_leader) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} elman nodes correct topics at once"
          description: Run `elman doctor` for a missing ACL. Nodes of different groups need a scrape job each.

      - alert: ElmanAdjustingStopped
        expr: max by (job, reason) (max_over_time(elman_adjustments_stopped[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "elman has done what it may for {{ $value }} topic(s) or disk(s): {{ $labels.reason }}"
          description: Unread records will expire, or a disk will fill. `elman plan` says what is missing.
          runbook: docs/runbooks/disks-are-filling.md

      - alert: ElmanTopicsAdjusted
        expr: max by (job, reason) (max_over_time(elman_adjusted_topics[5m])) > 0
        labels: {severity: info}
        annotations:
          summary: "elman has adjusted the retention of {{ $value }} topic(s): {{ $labels.reason }}"
          description: That only gains time. `elman status` names the consumer or the disk that needs it.

      - alert: ElmanTopicsHeld
        expr: max by (job, hold) (elman_held_topics) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "elman holds the cut of {{ $value }} topic(s): {{ $labels.hold }}"
          description: They keep more than the policy allows. `elman plan` says why, and what ends each hold.

      - alert: ElmanTopicsFailing
        expr: max by (job) (elman_topics{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: elman cannot read or correct {{ $value }} topic(s)
          description: Run `elman status` and `elman doctor`. The audit log has the broker's words.

      - alert: ElmanTopicsContested
        expr: max by (job) (elman_contested_topics) > 0
        labels: {severity: warning}
        annotations:
          summary: Another writer keeps changing the retention of {{ $value }} topic(s)
          description: Find them with `elman audit list --since 1h`. Stop that writer, or exclude the topics.

      - alert: ElmanNoTopicMatched
        expr: |
          sum by (job) (elman_topics) == 0
          and time() - max by (job) (elman_last_successful_sweep_timestamp_seconds) < 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: elman sweeps, but manages no topic
          description: Run `elman doctor`. The lanes and rules match nothing, or ACLs hide the topics.

      - alert: ElmanPoliciesDiffer
        expr: max by (job) (elman_policies_differ) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: elman's nodes have different policies
          description: A failover would change the policy in force. `elman status` shows which nodes differ.

      - alert: ElmanReloadFailed
        expr: elman_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: elman on {{ $labels.instance }} refused its edited config
          description: The old one stays in force, but a restart would fail. Run `elman config check` there.

      - alert: ElmanAuditUnwritable
        expr: elman_audit_writable == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: elman on {{ $labels.instance }} cannot write its audit log, so it changes nothing
          description: Run `elman doctor` there. Most often the disk of the state folder is full.

      - alert: ElmanNotifyFailing
        expr: max by (job, target) (elman_notify_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: elman cannot send its notifications to {{ $labels.target }}
          description: Their lines are kept. Run `elman doctor` for the cause, and then `elman notify test`.
          runbook: docs/notifications.md#when-a-target-fails

      - alert: ElmanNodeDown
        expr: up == 0 and on (job, instance) max_over_time(elman_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: elman on {{ $labels.instance }} does not answer scrapes
          description: See its log. After a bad config it exits 2, and systemd does not restart it.

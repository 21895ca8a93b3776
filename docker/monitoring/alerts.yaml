# Prometheus alert rules. They tell clusters apart by the label "job", and expect its value to begin with "yardmaster".
groups:
  - name: yardmaster
    rules:
      - alert: YardmasterNoLeader
        # The second half keeps the alert alive when no node answers, the third when none is even discovered.
        expr: >-
          (max by (job) (yardmaster_leader) or 0 * max by (job) (up{job=~"yardmaster.*"})) == 0
          or absent(up{job=~"yardmaster.*"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No controller leads, so only HTTP agents work.
          action: Read /health of each controller, and check the database.
      - alert: YardmasterNoWorkers
        expr: max by (job) (yardmaster_nodes{role="worker", state="active"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is active, so no job runs.
          action: Start a worker, or resume one with "yardmaster nodes resume".
      - alert: YardmasterInputRefused
        expr: max by (job) (yardmaster_input_refused) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A limit of backlog, disk or database size has been reached, and input is refused.
          action: The Control Center's overview names the limit.
      - alert: YardmasterJobsStalled
        expr: >-
          sum by (job) (yardmaster_jobs{status="queued"}) > 0
          and sum by (job) (rate(yardmaster_jobs_ended_total[5m])) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Jobs are queued, and none has ended for 20 minutes.
          action: The Control Center's overview says what holds each profile back.
      - alert: YardmasterNodeDown
        expr: up{job=~"yardmaster.*"} == 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped.'
          action: Check that it runs, and that the token of Prometheus has not expired.
      - alert: YardmasterNodeFaulty
        expr: yardmaster_node_faulty == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} is unhealthy.'
          action: Its /health names the cause.
      - alert: YardmasterNodeLost
        # Lost nodes stay listed for a while, so only a rise counts.
        expr: >-
          sum by (job) (yardmaster_nodes{state="lost"})
          > min_over_time(sum by (job) (yardmaster_nodes{state="lost"})[30m:1m])
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A node ended without signing off, and has not come back.
          action: '"yardmaster nodes" names it. Its jobs have gone to other workers.'
      - alert: YardmasterBacklogNearLimit
        expr: max by (job) (yardmaster_backlog / yardmaster_backlog_limit) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The backlog is over 80% of maxBacklog.
          action: Add workers, or enable the profile whose jobs pile up.
      - alert: YardmasterDiskFilling
        expr: predict_linear(yardmaster_disk_free_bytes[1h], 6 * 3600) < yardmaster_disk_reserve_bytes
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: At this rate {{ $labels.instance }} refuses input within six hours, for lack of disk.
          action: Add space, or shorten keepJobs or keepPayloads.
      - alert: YardmasterJobsFailing
        expr: >-
          sum by (job, profile) (rate(yardmaster_jobs_ended_total{status="failed"}[15m]))
          / sum by (job, profile) (rate(yardmaster_jobs_ended_total[15m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the jobs of {{ $labels.profile }} fail.
          action: '"yardmaster jobs --status failed" shows the causes.'
      - alert: YardmasterAgentProblem
        expr: max by (job, profile, type) (yardmaster_agent_problem) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.type }} agent of {{ $labels.profile }} cannot take input.
          action: The profile's page in the Control Center names the cause.
      - alert: YardmasterJobsHeld
        expr: max by (job, kind) (yardmaster_attention{kind=~"blocked|stuck"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Jobs are {{ $labels.kind }}, behind a target that is down, a switch, a route or a failed job.
          action: The Control Center's overview names the profiles.
      - alert: YardmasterHttpErrors
        expr: >-
          sum by (job) (rate(yardmaster_http_responses_total{code="5xx"}[5m]))
          / sum by (job) (rate(yardmaster_http_responses_total[5m])) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of the calls to the API and to HTTP agents get a 5xx.
          action: Read the nodes' logs.

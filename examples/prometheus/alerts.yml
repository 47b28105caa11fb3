# Every node reports the whole cluster's plans and hosts. The rules about those
# listen to the nodes that have quorum, as another's view may be stale.
groups:
  - name: holdfast-nodes
    rules:
      - alert: HoldfastNodeDown
        expr: up{job="holdfast"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Prometheus cannot scrape {{ $labels.instance }}. Is it running, and is the token still good?" }
      - alert: HoldfastNoQuorum
        expr: holdfast_cluster_has_quorum == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has no quorum. Run holdfast doctor there." }
      - alert: HoldfastPeerUnreachable
        expr: holdfast_cluster_peer_reachable == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} does not hear node {{ $labels.peer }}." }
      - alert: HoldfastDiverged
        expr: holdfast_cluster_diverged == 1
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has found a state that is not the cluster's. Run holdfast doctor there." }
      - alert: HoldfastDiskLow
        expr: holdfast_disk_free_bytes < 1e9 or holdfast_disk_free_bytes / holdfast_disk_size_bytes < 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} stops when its disk is full. Make room." }
      - alert: HoldfastCertificateExpires
        expr: holdfast_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations: { summary: "The {{ $labels.use }} certificate of {{ $labels.instance }} has less than 14 days left." }
      - alert: HoldfastNoBackup
        expr: time() - max by (job) (holdfast_last_backup_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "No node has been backed up for two days." }
      - alert: HoldfastErrors
        expr: sum by (instance) (rate(holdfast_http_request_duration_seconds_count{code="500"}[5m])) > 0 or max by (instance) (holdfast_scrape_failed) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Requests fail inside {{ $labels.instance }}. Its log has the cause." }
      - alert: HoldfastControlPlaneDown
        expr: holdfast_controlplane_up == 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "The Controller on {{ $labels.instance }} is not running. See holdfast controlplane get." }

  - name: holdfast-plans
    rules:
      - alert: HoldfastPlanBlocked
        expr: max by (plan, state) (holdfast_plan_state{state=~"BLOCKED|SELF_FENCED"} and on (instance) holdfast_cluster_has_quorum == 1) == 1
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "Plan {{ $labels.plan }} is {{ $labels.state }}. Follow the runbook for a blocked failover." }
      - alert: HoldfastPlanCannotFailOver
        expr: min by (plan) (holdfast_plan_failover_ready and on (instance) holdfast_cluster_has_quorum == 1) == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A failover of {{ $labels.plan }} would block. See holdfast plan drill {{ $labels.plan }}." }
      - alert: HoldfastPlanNeedsAttention
        expr: max by (plan) (holdfast_plan_attention_items and on (instance) holdfast_cluster_has_quorum == 1) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Plan {{ $labels.plan }} needs a person. See holdfast get attention." }
      - alert: HoldfastControllerFailing
        expr: max by (controller) (holdfast_controller_failing and on (instance) holdfast_cluster_has_quorum == 1) == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Controller {{ $labels.controller }} is failing. See holdfast controller check {{ $labels.controller }}." }

  - name: holdfast-hosts
    rules:
      - alert: HoldfastHostsFailed
        expr: max by (phase) (holdfast_hosts{phase=~"failed|reverted"} and on (instance) holdfast_cluster_has_quorum == 1) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} hosts are {{ $labels.phase }}. See holdfast get hosts." }
      - alert: HoldfastRolloutStopped
        expr: max by (job) (holdfast_rollouts_stopped and on (instance) holdfast_cluster_has_quorum == 1) > 0
        labels: { severity: warning }
        annotations: { summary: "A rollout has stopped. See holdfast get rollouts." }
      - alert: HoldfastSubnetNearlyFull
        expr: min by (subnet) (holdfast_subnet_free_addresses / holdfast_subnet_capacity_addresses and on (instance) holdfast_cluster_has_quorum == 1) < 0.1
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Subnet {{ $labels.subnet }} has less than a tenth of its addresses left." }

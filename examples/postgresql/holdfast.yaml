# Two PostgreSQL servers and a witness, with automatic, fenced failover. `holdfast postgresql protect` writes such a
# file for you, with the same times; see docs/postgresql.md. This one also has Holdfast point HAProxy at the owner.
# Each site has one host, and a node of the site's name on it.
controllers:
  infrastructure:
    - id: bmc-east
      type: ipmi
      reach: [west, witness] # not east: a host that is cut off need not switch itself off
      connection: { address: 10.0.9.1 }
      auth: &bmc { method: password, credentials_ref: "file:bmc", config: { username: holdfast } }
      capabilities: [power]
    - id: bmc-west
      type: ipmi
      reach: [east, witness]
      connection: { address: 10.0.9.2 }
      auth: *bmc
      capabilities: [power]
    - id: firewall-east
      type: nftables
      site: east
      connection: { node: east, node_loads_dead_man: true }
      capabilities: [shield, dead-man]
    - id: firewall-west
      type: nftables
      site: west
      connection: { node: west, node_loads_dead_man: true }
      capabilities: [shield, dead-man]
    - id: proxy
      type: haproxy
      site: witness
      connection: { node: witness, address: "unix:///run/haproxy/admin.sock" }
      capabilities: [backend]
  application:
    - id: postgres-east
      type: postgresql
      site: east
      connection:
        node: east
        host: /var/run/postgresql
        data_dir: /var/lib/postgresql/15/main
        config_file: /etc/postgresql/15/main/postgresql.conf
        start_at_boot: true
        peers: west=10.0.0.2
        sslmode: disable # for a private network; leave it out, and the peer's certificate is verified
      auth: &postgres { method: password, credentials_ref: "file:postgres", config: { username: holdfast } }
      capabilities: &all
        - role
        - stop
        - health
        - restart
        - id: replication
          config:
            max_lag_seconds: 25 # the loss that a failover may take without asking: a partition counts in full
            relax_after_seconds: 2 # with synchronous replication, how long writes wait for a standby that is away
    - id: postgres-west
      type: postgresql
      site: west
      connection:
        node: west
        host: /var/run/postgresql
        data_dir: /var/lib/postgresql/15/main
        config_file: /etc/postgresql/15/main/postgresql.conf
        start_at_boot: true
        peers: east=10.0.0.1
        sslmode: disable
      auth: *postgres
      capabilities: *all

availability_plans:
  - id: orders
    protects: the orders database
    sites: [east, west]
    fencing:
      boots_fenced: true # under start_at_boot, a node starts a primary only with a lease
      verify_timeout_seconds: 5 # must cover the time that your BMCs take to cut the power
      secondary_application_timeout_seconds: 1
      recheck_seconds: 1 # also how fresh a standby's lag is
      attestation: { min_failing_seconds: 5 }
      self_fence: { enabled: true, after_seconds: 20, backs_failover: true, auto_recover: true }
    failover:
      automatic_failover: true
      fail_over_when_dead: true
      primary_unhealthy_for_seconds: 15 # longer than any stall of your links
      application_health: { interval_seconds: 0.5, unhealthy_for_seconds: 5, fail_over: true }
    instances:
      - id: orders-east
        site: east
        bindings:
          - { id: power-east, role: fence, required: true, controller: bmc-east, capability: power, stops_voters: [east] }
          - { id: stop-east, role: fence, controller: postgres-east, capability: stop }
          - { id: shield-east, role: shield, required: true, controller: firewall-east, capability: shield, resource: 10.0.0.2, params: { ports: 5432 } }
          - { id: dead-man-east, role: dead-man, controller: firewall-east, capability: dead-man, resource: "5432" }
          - { id: role-east, role: switchover, controller: postgres-east, capability: role }
          - { id: replication-east, role: readiness, controller: postgres-east, capability: replication }
          - { id: health-east, role: health, controller: postgres-east, capability: health }
          - { id: restart-east, role: recovery, controller: postgres-east, capability: restart }
      - id: orders-west
        site: west
        bindings:
          - { id: power-west, role: fence, required: true, controller: bmc-west, capability: power, stops_voters: [west] }
          - { id: stop-west, role: fence, controller: postgres-west, capability: stop }
          - { id: shield-west, role: shield, required: true, controller: firewall-west, capability: shield, resource: 10.0.0.1, params: { ports: 5432 } }
          - { id: dead-man-west, role: dead-man, controller: firewall-west, capability: dead-man, resource: "5432" }
          - { id: role-west, role: switchover, controller: postgres-west, capability: role }
          - { id: replication-west, role: readiness, controller: postgres-west, capability: replication }
          - { id: health-west, role: health, controller: postgres-west, capability: health }
          - { id: restart-west, role: recovery, controller: postgres-west, capability: restart }
    service:
      - { id: clients, controller: proxy, capability: backend, resource: orders }

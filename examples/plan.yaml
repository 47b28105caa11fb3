# A shop that runs at site east or at site west, never at both.
# `holdfast demo` runs the controller that this file names, and fills in its port.
controllers:
  infrastructure:
    - id: lab
      type: external
      reach: [east, west, witness] # the sites whose nodes may call it
      connection:
        url: http://127.0.0.1:7471
      capabilities: [power, role, shield, proxy]

availability_plans:
  - id: shop
    display_name: Web shop
    protects: shop
    sites: [east, west]
    fencing:
      unfence_on_promote: true # power the new owner on, once the other site is verified off
      boots_fenced: true # the shop never starts in its active role
      verify_timeout_seconds: 3
      recheck_seconds: 2
      attestation: { approvals: 2, min_failing_seconds: 2 } # if a switch is dead, two people may vouch that its site is off
    instances:
      - id: shop-east
        site: east
        bindings:
          - { id: power-east, role: fence, required: true, controller: lab, capability: power, resource: east }
          - { id: role-east, role: switchover, controller: lab, capability: role, resource: east }
          - { id: shield-east, role: shield, required: true, controller: lab, capability: shield, resource: east }
      - id: shop-west
        site: west
        bindings:
          - { id: power-west, role: fence, required: true, controller: lab, capability: power, resource: west }
          - { id: role-west, role: switchover, controller: lab, capability: role, resource: west }
          - { id: shield-west, role: shield, required: true, controller: lab, capability: shield, resource: west }
    service:
      - { id: front-door, label: Front door, controller: lab, capability: proxy, resource: shop }

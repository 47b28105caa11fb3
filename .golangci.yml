version: "2"

run:
  build-tags: [lab, bench, mutants, mixed]

formatters:
  enable: [gofumpt, goimports]
  settings:
    gofumpt:
      module-path: holdfast
    goimports:
      local-prefixes: [holdfast]

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars

  settings:
    gocognit:
      min-complexity: 25

    lll:
      line-length: 120
      tab-width: 1

    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure packages and the applying of entries take the time as an argument

    # Imports point one way: app -> api, graph -> ops -> the three domains -> access -> core -> wire -> base.
    # Each rule names a layer, and the folders that may not import it.
    depguard:
      rules:
        app:
          files: ["**/backend/**", "**/graph/**", "!**/backend/app/**"]
          deny:
            - { pkg: holdfast/backend/app, desc: only commands start a node }
        api:
          files: ["**/backend/**", "!**/backend/{app,api}/**"]
          deny:
            - { pkg: holdfast/backend/api, desc: services know nothing of the APIs }
            - { pkg: holdfast/graph, desc: services know nothing of the APIs }
        ops:
          files: ["**/backend/**", "!**/backend/{app,api,ops}/**"]
          deny:
            - { pkg: holdfast/backend/ops, desc: ops is above the domains }
        controlplane:
          files: ["**/backend/**", "!**/backend/{app,api,ops,controlplane}/**"]
          deny:
            - { pkg: holdfast/backend/controlplane, desc: app joins the domains }
        ipam:
          files: ["**/backend/**", "!**/backend/{app,api,ops,agent,ipam}/**"]
          deny:
            - { pkg: holdfast/backend/ipam, desc: app joins the domains }
        failover:
          files: ["**/backend/**", "!**/backend/{app,api,ops,client,wire,failover}/**"]
          deny:
            - { pkg: holdfast/backend/failover, desc: app joins the domains }
        failover-server:
          files: ["**/backend/{client,wire}/**"]
          list-mode: lax
          allow: [holdfast/backend/failover/engine$, holdfast/backend/failover/driver$]
          deny:
            - { pkg: holdfast/backend/failover, desc: a client imports no server code }
        access:
          files: ["**/backend/{core,wire,base}/**"]
          deny:
            - { pkg: holdfast/backend/access, desc: access is above core }
        core:
          files: ["**/backend/{wire,base}/**"]
          deny:
            - { pkg: holdfast/backend/core, desc: core is above wire }
        wire:
          files: ["**/backend/base/**"]
          deny:
            - { pkg: holdfast/backend/wire, desc: base is the lowest layer }
        docker-in-one-package:
          files: ["!**/backend/controlplane/docker/**"]
          deny:
            - { pkg: github.com/docker/docker, desc: go through controlplane/docker }
        pure:
          files: ["**/backend/ipam/{address,netplan}/**", "**/backend/failover/engine/**", "!$test"]
          deny:
            - { pkg: os, desc: a pure package does no I/O }
            - { pkg: net/http, desc: a pure package does no I/O }
            - { pkg: math/rand, desc: a pure package gives the same answer every time }
            - { pkg: holdfast/backend/core/store, desc: a pure package does no I/O }

  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^backend/(ipam/(address|netplan)/|failover/engine/|core/store/apply)
      - linters: [errcheck] # what is deferred is only read from: a writer's Close is checked in line
        source: ^\s*defer [\w.]+\.Close\(\)$
      - linters: [revive]
        path: ^graph/
        text: "^exported: "

version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - lll
    - misspell
    - nilerr
    - unconvert
    - wastedassign
  settings:
    # The direction of imports, as docs/architecture.md draws it. Each rule lists what
    # stands above its files.
    depguard:
      rules:
        product:
          files: ["$all", "!$test", "!${base-path}/test/**"]
          deny:
            - pkg: github.com/goprte/goprte/test
        controller:
          files: ["${base-path}/internal/controller/**", "!$test"]
          deny:
            - &cli {pkg: github.com/goprte/goprte/internal/cli}
        launch:
          files: ["${base-path}/internal/launch/**", "${base-path}/plm/**", "${base-path}/ras/**", "!$test"]
          deny:
            - *cli
            - &controller {pkg: github.com/goprte/goprte/internal/controller}
            - &state {pkg: github.com/goprte/goprte/state}
            - &node {pkg: github.com/goprte/goprte/internal/node}
            - &rank {pkg: github.com/goprte/goprte/internal/rank}
            - &client {pkg: github.com/goprte/goprte/client}
        node:
          files: ["${base-path}/internal/node/**", "!$test"]
          deny:
            - *cli
            - *controller
            - *state
            - &launch {pkg: github.com/goprte/goprte/internal/launch}
            - &ras {pkg: github.com/goprte/goprte/ras}
            - {pkg: github.com/goprte/goprte/plm/, desc: a daemon is handed its launcher}
        state:
          files: ["${base-path}/state/**", "${base-path}/session/**", "!$test"]
          deny: [*cli, *controller, *node, *launch, *client]
        rank:
          files: ["${base-path}/internal/rank/**", "!$test"]
          deny: [*cli, *controller, *state, *node, *launch, *ras, &plm {pkg: github.com/goprte/goprte/plm}]
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny: [*cli, *controller, *state, *node, *launch, *ras, *plm, *rank]
        transport:
          files: ["${base-path}/internal/transport/**", "!$test"]
          deny: [*cli, *controller, *state, *node, *launch, *ras, *plm, *rank, *client]
        resource-and-foundations:
          files:
            - $all
            - "!$test"
            - "!${base-path}/{client,cmd,contrib,examples,plm,ras,session,state,test}/**"
            - "!${base-path}/internal/{cli,controller,launch,node,rank,transport}/**"
          deny:
            [*cli, *controller, *state, *node, *launch, *ras, *plm, *rank, *client,
             {pkg: github.com/goprte/goprte/internal/transport}]
        parsing-starts-nothing:
          files: ["${base-path}/internal/cli/{cmdline,params}/**", "!$test"]
          deny:
            - &proc {pkg: github.com/goprte/goprte/internal/proc}
        deciding:
          files:
            - "${base-path}/{state,session}/**"
            - "${base-path}/ras/*.go"
            - "${base-path}/internal/controller/loop/**"
            - "${base-path}/internal/node/{core,life}/**"
            - "${base-path}/internal/rank/{collective,store}/**"
            - "${base-path}/internal/resource/{features,place,rset}/**"
            - "${base-path}/internal/transport/tree/**"
            - "!$test"
            - "!${base-path}/ras/*/**"
          deny:
            - *proc
            - {pkg: os, desc: what decides does no I/O}
            - {pkg: net$, desc: what decides does no I/O}
            - {pkg: golang.org/x/sys, desc: what decides does no I/O}
            - {pkg: math/rand, desc: the same events give the same actions}
            - {pkg: crypto/rand, desc: the same events give the same actions}
            - {pkg: github.com/goprte/goprte/internal/mailbox}
            - {pkg: github.com/goprte/goprte/internal/transport/link}
            - {pkg: github.com/goprte/goprte/internal/transport/rendezvous}
            - {pkg: github.com/goprte/goprte/internal/transport/secure}
    lll:
      line-length: 120
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: what decides is given the time
        - pattern: ^(textfile\.Read|context\.With(Timeout|Deadline).*|fmt\.Print.*)$
          msg: what decides does no I/O and reads no clock
  exclusions:
    presets:
      - std-error-handling
    rules:
      # These are the deciding packages again.
      - linters: [forbidigo]
        path-except: ^(state/|session/|ras/[^/]*$|internal/(controller/loop|node/(core|life)|rank/(collective|store)|resource/(features|place|rset)|transport/tree)/)
      - linters: [forbidigo]
        path: _test\.go$
formatters:
  enable:
    - gofmt

version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard: # a folder imports only from the rows below its own: see docs/architecture.md
      rules:
        lab:
          files: ["${base-path}/lab/**"]
          deny:
            - {pkg: crib/cli, desc: it is in a higher row}
        lab-scenario:
          files: ["${base-path}/lab/scenario/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
        lab-invariant:
          files: ["${base-path}/lab/invariant/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
        lab-cluster:
          files: ["${base-path}/lab/cluster/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
        lab-node:
          files: ["${base-path}/lab/node/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
            - {pkg: crib/lab/cluster, desc: it is in a higher row}
        lab-machine:
          files: ["${base-path}/lab/machine/**", "${base-path}/lab/plugins/**", "${base-path}/lab/drivers/**", "${base-path}/lab/fastforward/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
            - {pkg: crib/lab/cluster, desc: it is in a higher row}
            - {pkg: crib/lab/node$, desc: it is in a higher row}
        lab-tap:
          files: ["${base-path}/lab/tap/**", "${base-path}/lab/runtimes/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
            - {pkg: crib/lab/cluster, desc: it is in a higher row}
            - {pkg: crib/lab/node$, desc: it is in a higher row}
            - {pkg: crib/lab/machine, desc: it is in a higher row}
            - {pkg: crib/lab/plugins, desc: it is in a higher row}
            - {pkg: crib/lab/drivers, desc: it is in a higher row}
            - {pkg: crib/lab/fastforward, desc: it is in a higher row}
        lab-trace:
          files: ["${base-path}/lab/fault/**", "${base-path}/lab/trace/**"]
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
            - {pkg: crib/lab/cluster, desc: it is in a higher row}
            - {pkg: crib/lab/node$, desc: it is in a higher row}
            - {pkg: crib/lab/machine, desc: it is in a higher row}
            - {pkg: crib/lab/plugins, desc: it is in a higher row}
            - {pkg: crib/lab/drivers, desc: it is in a higher row}
            - {pkg: crib/lab/fastforward, desc: it is in a higher row}
            - {pkg: crib/lab/tap, desc: it is in a higher row}
            - {pkg: crib/lab/runtimes, desc: it is in a higher row}
        lab-base: # whatever is in no other row
          files:
            - "${base-path}/lab/**"
            - "!${base-path}/lab/{explore,course,scenario,invariant,cluster,node,machine,plugins,drivers,fastforward,tap,runtimes,fault,trace}/**"
          deny:
            - {pkg: crib/lab/explore, desc: it is in a higher row}
            - {pkg: crib/lab/course, desc: it is in a higher row}
            - {pkg: crib/lab/scenario, desc: it is in a higher row}
            - {pkg: crib/lab/invariant, desc: it is in a higher row}
            - {pkg: crib/lab/cluster, desc: it is in a higher row}
            - {pkg: crib/lab/node$, desc: it is in a higher row}
            - {pkg: crib/lab/machine, desc: it is in a higher row}
            - {pkg: crib/lab/plugins, desc: it is in a higher row}
            - {pkg: crib/lab/drivers, desc: it is in a higher row}
            - {pkg: crib/lab/fastforward, desc: it is in a higher row}
            - {pkg: crib/lab/tap, desc: it is in a higher row}
            - {pkg: crib/lab/runtimes, desc: it is in a higher row}
            - {pkg: crib/lab/fault, desc: it is in a higher row}
            - {pkg: crib/lab/trace, desc: it is in a higher row}
        cri:
          files: ["${base-path}/cri/**"]
          deny:
            - {pkg: crib/cli, desc: it is in a higher row}
            - {pkg: crib/lab, desc: it is in a higher row}
        sandbox:
          files: ["${base-path}/sandbox/**"]
          deny:
            - {pkg: crib/cli, desc: it is in a higher row}
            - {pkg: crib/lab, desc: it is in a higher row}
            - {pkg: crib/cri, desc: it is in a higher row}
            - {pkg: k8s.io, desc: the node knows nothing of the CRI}
            - {pkg: google.golang.org/grpc, desc: the node knows nothing of the CRI}
        api:
          files: ["${base-path}/sandbox/api/**"]
          deny:
            - {pkg: crib/stream, desc: sandbox/api is plain data and calls}
            - {pkg: crib/net, desc: sandbox/api is plain data and calls}
            - {pkg: crib/images, desc: sandbox/api is plain data and calls}
            - {pkg: crib/sandbox/process, desc: sandbox/api is plain data and calls}
        stream-net-images:
          files: ["${base-path}/stream/**", "${base-path}/net/**", "${base-path}/images/**"]
          deny:
            - {pkg: crib/cli, desc: it is in a higher row}
            - {pkg: crib/lab, desc: it is in a higher row}
            - {pkg: crib/cri, desc: it is in a higher row}
            - {pkg: crib/sandbox, desc: it is in a higher row}
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - {pkg: crib/cli, desc: it is in a higher row}
            - {pkg: crib/lab, desc: it is in a higher row}
            - {pkg: crib/cri, desc: it is in a higher row}
            - {pkg: crib/sandbox, desc: it is in a higher row}
            - {pkg: crib/stream, desc: it is in a higher row}
            - {pkg: crib/net, desc: it is in a higher row}
            - {pkg: crib/images, desc: it is in a higher row}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - {path: _test\.go, linters: [lll]} # a row of a test's table reads best on one line
formatters:
  enable: [gci, gofumpt]
  settings:
    gci:
      sections: [standard, default, localmodule]
    gofumpt:
      module-path: crib
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

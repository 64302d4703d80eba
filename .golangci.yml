version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofumpt]
  settings:
    gofumpt:
      module-path: example.org/none # so that crib/... may stand in an import group of its own
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"

run:
  build-tags: [bench, conformance, interop, soak]
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: cmd → web → handlers → store → rules.
      rules:
        rules:
          files:
            - "**/internal/{alert,approval,audit,bundle,canon,event,export,fault,identity,ledger,lineage,mask,policy,retention,rewrite,search,tally}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/jackc/pgx, desc: rules know no database}
            - {pkg: github.com/labstack/echo, desc: rules know no server}
            - {pkg: github.com/countersign-desk/countersign/store, desc: the store calls the rules}
            - {pkg: github.com/countersign-desk/countersign/views, desc: views show the rules' types}
        store:
          files: ["**/store/*.go", "**/internal/jobs/*.go", "!$test"]
          deny:
            - {pkg: github.com/labstack/echo, desc: HTTP ends at the handlers}
            - {pkg: github.com/countersign-desk/countersign/views, desc: pages are the handlers' job}
            - {pkg: github.com/countersign-desk/countersign/handlers, desc: handlers call the store}
            - {pkg: github.com/countersign-desk/countersign/web, desc: the edge calls inwards}
        pages:
          files: ["**/views/*.go", "**/handlers/**.go", "**/web/*.go", "!$test"]
          deny:
            - {pkg: github.com/jackc/pgx, desc: only the store speaks SQL}
        client:
          files: ["**/client/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [bodyclose]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/countersign-desk/countersign]

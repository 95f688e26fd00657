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
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: cmd → web → handlers → store → rules.
      rules:
        rules:
          files:
            - "**/internal/{alert,approval,audit,authority,bundle,canon,event,evidence,export,fact,fault,identity,jsontree,ledger,limit,lineage,mask,passkey,policy,retention,rewrite,rulecheck,search,shell,tally,witness}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/jackc/pgx, desc: rules know no database}
            - {pkg: github.com/labstack/echo, desc: rules know no server}
            - {pkg: github.com/countersign-desk/countersign/store, desc: the store calls the rules}
            - {pkg: github.com/countersign-desk/countersign/views, desc: views show the rules' types}
        store:
          files: ["**/store/*.go", "**/store/**/*.go", "**/internal/jobs/*.go", "!$test"]
          deny:
            - {pkg: github.com/labstack/echo, desc: HTTP ends at the handlers}
            - {pkg: github.com/countersign-desk/countersign/views, desc: pages are the handlers' job}
            - {pkg: github.com/countersign-desk/countersign/handlers, desc: handlers call the store}
            - {pkg: github.com/countersign-desk/countersign/web, desc: the edge calls inwards}
        # A part of the store imports only lower tiers: each rule keeps one tier from itself and from those below it.
        store-tier-1:
          files: ["**/store/{database,writer}/*.go", "**/store/writer/internal/**", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/writer$
        store-tier-2:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/index
            - pkg: github.com/countersign-desk/countersign/store/people
            - pkg: github.com/countersign-desk/countersign/store/replays
            - pkg: github.com/countersign-desk/countersign/store/sessions
            - pkg: github.com/countersign-desk/countersign/store/totals
        store-tier-3:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/approvals
            - pkg: github.com/countersign-desk/countersign/store/graph
            - pkg: github.com/countersign-desk/countersign/store/forms
        store-tier-4:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms,gate,access,passkeys,policies,intake,delivery,alerts,dashboard,witnesses,readings}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/gate
            - pkg: github.com/countersign-desk/countersign/store/access
            - pkg: github.com/countersign-desk/countersign/store/passkeys
            - pkg: github.com/countersign-desk/countersign/store/policies
            - pkg: github.com/countersign-desk/countersign/store/intake
            - pkg: github.com/countersign-desk/countersign/store/delivery
            - pkg: github.com/countersign-desk/countersign/store/alerts
            - pkg: github.com/countersign-desk/countersign/store/dashboard
            - pkg: github.com/countersign-desk/countersign/store/witnesses
            - pkg: github.com/countersign-desk/countersign/store/readings
        store-tier-5:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms,gate,access,passkeys,policies,intake,delivery,alerts,dashboard,witnesses,readings,trace}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/trace
        store-tier-6:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms,gate,access,passkeys,policies,intake,delivery,alerts,dashboard,witnesses,readings,trace,purge}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/purge
        store-tier-7:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms,gate,access,passkeys,policies,intake,delivery,alerts,dashboard,witnesses,readings,trace,purge,desk,integrity}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/desk
            - pkg: github.com/countersign-desk/countersign/store/integrity
        store-tier-8:
          files: ["**/store/{database,writer,index,people,replays,sessions,totals,approvals,graph,forms,gate,access,passkeys,policies,intake,delivery,alerts,dashboard,witnesses,readings,trace,purge,desk,integrity,exports}/*.go", "!$test"]
          deny:
            - pkg: github.com/countersign-desk/countersign/store/exports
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
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, localmodule]

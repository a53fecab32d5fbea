version: "2"
linters:
  enable:
    - containedctx
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    gocritic:
      disabled-checks: [exitAfterDefer]
    nolintlint:
      require-explanation: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist: [github.com/yoke/yoke/internal/testenv]
    # Imports run one way: root -> engine -> store -> scripts, transport, wire, keys.
    depguard:
      rules:
        leaves:
          files: ["**/internal/{wire,keys,cron,strictjson,words}/*.go", "!$test"]
          allow: [$gostd]
        transport:
          files: ["**/internal/transport/*.go", "!$test"]
          allow: [$gostd, github.com/redis/go-redis/v9]
        store:
          files: ["**/internal/store/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/redis/go-redis/v9
            - github.com/yoke/yoke/internal/scripts
            - github.com/yoke/yoke/internal/transport
            - github.com/yoke/yoke/internal/keys
            - github.com/yoke/yoke/internal/wire
        above-the-store:
          files: ["**/internal/{engine,await,health,doctor,invariants,search}/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/yoke/yoke/internal/cron
            - github.com/yoke/yoke/internal/health
            - github.com/yoke/yoke/internal/invariants
            - github.com/yoke/yoke/internal/jobspec
            - github.com/yoke/yoke/internal/keys
            - github.com/yoke/yoke/internal/shape
            - github.com/yoke/yoke/internal/store
            - github.com/yoke/yoke/internal/transport
            - github.com/yoke/yoke/internal/wire
            - github.com/yoke/yoke/internal/words
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs, read files by name and draw seeded numbers.
      - path: _test\.go|internal/testenv|bench/
        linters: [gosec]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

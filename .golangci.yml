version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        ground:
          list-mode: lax
          files: ["**/internal/ground/**", "**/config/*.go", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
        instrument:
          list-mode: lax
          files: ["**/clients/**", "**/mockserver/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/clients$
        results:
          list-mode: lax
          files: ["**/fidelity/report/**", "**/baseline/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
        parts:
          list-mode: lax
          files: ["**/internal/workload/**", "**/internal/target/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/clients
            - github.com/tarebench/tare/mockserver
            - github.com/tarebench/tare/fidelity/report
            - github.com/tarebench/tare/baseline
            - github.com/tarebench/tare/internal/metrics
        figures-and-judges:
          list-mode: lax
          files: ["**/internal/metrics/**", "**/internal/regress/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
            - {pkg: os$, desc: this code is pure}
            - {pkg: net$, desc: this code is pure}
            - {pkg: net/http$, desc: this code is pure}
            - {pkg: context$, desc: this code is pure}
          allow:
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/internal/ground/remark
            - github.com/tarebench/tare/internal/ground/sample
            - github.com/tarebench/tare/internal/ground/search
            - github.com/tarebench/tare/internal/ground/settings
            - github.com/tarebench/tare/clients$
            - github.com/tarebench/tare/fidelity/report
            - github.com/tarebench/tare/baseline
            - github.com/tarebench/tare/internal/ground/machine/host
            - github.com/tarebench/tare/internal/metrics
        preflight-judge:
          list-mode: lax
          files: ["**/fidelity/judge.go", "**/fidelity/formulas.go", "**/fidelity/join.go", "**/fidelity/drift.go", "**/fidelity/advice.go", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
            - {pkg: os$, desc: this code is pure}
            - {pkg: net$, desc: this code is pure}
            - {pkg: net/http$, desc: this code is pure}
            - {pkg: context$, desc: this code is pure}
          allow:
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/internal/ground/remark
            - github.com/tarebench/tare/internal/ground/sample
            - github.com/tarebench/tare/internal/ground/settings
            - github.com/tarebench/tare/clients$
            - github.com/tarebench/tare/fidelity/report
            - github.com/tarebench/tare/baseline
            - github.com/tarebench/tare/mockserver
            - github.com/tarebench/tare/internal/ground/machine
            - github.com/tarebench/tare/internal/metrics
            - github.com/tarebench/tare/internal/regress
        running:
          list-mode: lax
          files: ["**/internal/runner/**", "**/internal/gotest/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/clients
            - github.com/tarebench/tare/mockserver
            - github.com/tarebench/tare/fidelity/report
            - github.com/tarebench/tare/baseline
            - github.com/tarebench/tare/internal/metrics
            - github.com/tarebench/tare/internal/regress
            - github.com/tarebench/tare/internal/workload
            - github.com/tarebench/tare/internal/target
            - github.com/tarebench/tare/internal/runner
        checks:
          list-mode: lax
          files: ["**/fidelity/*.go", "**/gates/*.go", "!**/selftest/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: "a package imports only from the layers below it: see CONTRIBUTING.md"}
          allow:
            - github.com/tarebench/tare/internal/ground
            - github.com/tarebench/tare/config
            - github.com/tarebench/tare/clients
            - github.com/tarebench/tare/mockserver
            - github.com/tarebench/tare/fidelity/report
            - github.com/tarebench/tare/baseline
            - github.com/tarebench/tare/internal/metrics
            - github.com/tarebench/tare/internal/regress
            - github.com/tarebench/tare/internal/workload
            - github.com/tarebench/tare/internal/target
            - github.com/tarebench/tare/internal/runner
            - github.com/tarebench/tare/internal/gotest
        terminal:
          list-mode: lax
          files: [$all, "!**/cmd/tare/*.go"]
          deny:
            - {pkg: github.com/vbauerster/mpb, desc: "only the command draws on a terminal, so that users of the library do not link this"}
            - {pkg: github.com/fatih/color, desc: "only the command draws on a terminal, so that users of the library do not link this"}
        testing:
          list-mode: lax
          files: [$all, "!$test", "!**/gotest.go", "!**/internal/gotest/**", "!**/internal/selftest/**", "!**/settings/flags.go"]
          deny:
            - {pkg: testing$, desc: only the entry points of go test see package testing}
            - {pkg: github.com/tarebench/tare/internal/gotest, desc: only the entry points of go test use it}
            - {pkg: github.com/tarebench/tare/internal/selftest, desc: the product does not use its tests}
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

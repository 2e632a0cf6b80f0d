version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        # The floors of CONTRIBUTING.md. Each rule keeps one floor from all those under it.
        stats:
          list-mode: lax
          files: ["**/internal/stats/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/, desc: stats knows nothing of tare}
          allow: [github.com/tarebench/tare/internal/stats]
        under-instrument:
          list-mode: lax
          files: ["**/config/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/clients, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/mockserver, desc: it is on a higher floor}
        under-results:
          list-mode: lax
          files: ["**/{config,clients,mockserver}/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/fidelity/report, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/baseline, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/chart, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/table, desc: it is on a higher floor}
        under-parts:
          list-mode: lax
          files: ["**/{config,clients,mockserver,fidelity/report,baseline}/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire,chart,table}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/internal/abort, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/build, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/dataset, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/git, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/gpu, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/launch, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/media, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/metrics, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/prom, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/target, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/workload, desc: it is on a higher floor}
        under-deciding:
          list-mode: lax
          files: ["**/{config,clients,mockserver,fidelity/report,baseline}/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire,chart,table,abort,build,dataset,git,gpu,launch,media,metrics,prom,target,workload}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/internal/regress, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/rank, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/search, desc: it is on a higher floor}
        under-running:
          list-mode: lax
          files: ["**/{config,clients,mockserver,fidelity/report,baseline}/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire,chart,table,abort,build,dataset,git,gpu,launch,media,metrics,prom,target,workload,rank,regress,search}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/internal/runner, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/internal/gotest, desc: it is on a higher floor}
        under-checks:
          list-mode: lax
          files: ["**/{config,clients,mockserver,fidelity/report,baseline}/**", "**/internal/{atomicfile,clock,escape,fault,figure,host,lengths,mapdiff,oneof,progress,remark,secret,settings,shell,spool,testcache,textfile,wire,chart,table,abort,build,dataset,git,gpu,launch,media,metrics,prom,target,workload,rank,regress,search,runner,gotest}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/fidelity$, desc: it is on a higher floor}
            - {pkg: github.com/tarebench/tare/gates, desc: it is on a higher floor}
        under-command:
          list-mode: lax
          files: [$all, "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/internal/bisect, desc: it is on a higher floor}
        pure:
          list-mode: lax
          files: ["**/internal/{metrics,rank,regress,stats}/**", "**/fidelity/{judge,formulas,join,drift,advice}.go", "!$test"]
          deny:
            - {pkg: os$, desc: this code is pure}
            - {pkg: net$, desc: this code is pure}
            - {pkg: net/http$, desc: this code is pure}
            - {pkg: context$, desc: this code is pure}
            - {pkg: github.com/tarebench/tare/internal/target, desc: this code is pure}
            - {pkg: github.com/tarebench/tare/internal/launch, desc: this code is pure}
            - {pkg: github.com/tarebench/tare/internal/runner, desc: this code is pure}
        judges:
          list-mode: lax
          files: ["**/internal/{rank,regress,search}/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/internal/settings, desc: "a judge takes limits, and not all settings"}
        mock:
          list-mode: lax
          files: ["**/mockserver/**", "!$test"]
          deny:
            - {pkg: github.com/tarebench/tare/clients, desc: the mock shares no parser with the clients}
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

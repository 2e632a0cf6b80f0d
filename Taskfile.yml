version: "3"

# Settings pass through as TARE_ variables, or as flags after --:
#   task gates -- -tare.url=http://127.0.0.1:8000

tasks:
  default:
    silent: true
    cmds: [task --list]

  measure:
    desc: Run the preflight and the gates
    cmds: ["go test -v -count=1 ./fidelity {{.CLI_ARGS}}"]

  preflight:
    desc: Certify the harness on this machine
    cmds: ["go test -v -count=1 ./fidelity -run TestPreflight {{.CLI_ARGS}}"]

  gates:
    desc: Hold the server at TARE_URL to its baselines
    cmds: ["go test -v -count=1 ./fidelity -run 'TestTTFT|TestServing|TestLongPrompt|TestPaired' {{.CLI_ARGS}}"]

  update:
    desc: Record the baselines, or add a passing run to them
    cmds: ["go test -v -count=1 -timeout 60m ./fidelity -tare.update {{.CLI_ARGS}}"]

  capacity:
    desc: Find and store the most streams that this machine can time
    cmds: ["go test -v -count=1 -timeout 60m ./fidelity -run TestCapacity -tare.capacity -tare.update {{.CLI_ARGS}}"]

  ci:
    desc: Run the preflight and the gates under gotestsum, and write junit.xml in the output folder
    cmds:
      - go tool gotestsum --format standard-verbose --junitfile "${TARE_OUTPUT_DIR:-tare-report}/junit.xml" -- -count=1 -timeout 60m ./fidelity {{.CLI_ARGS}}

  compare:
    desc: Measure the commit BASE and the working tree in turns (RUNS=6, TESTS=TestPreflight/chat)
    requires: {vars: [BASE]}
    cmds:
      - bash scripts/compare.sh {{shellQuote .BASE}} {{.RUNS | default "6" | shellQuote}} {{.TESTS | default "TestPreflight/chat" | shellQuote}}

  slurm:
    desc: Run the preflight and the load on the nodes of a Slurm job, and merge them (-- -N 4)
    cmds: ["deploy/slurm/run.sh {{.CLI_ARGS}}"]

  slurm:sandbox:
    desc: The same against tare mock, on two Slurm nodes made in a network namespace (needs root)
    cmds:
      - go build -o bin/tare ./cmd/tare
      - deploy/slurm/sandbox.sh bin/tare deploy/slurm/run.sh -b bin {{.CLI_ARGS}}

  kubernetes:validate:
    desc: Have a real API server accept the manifests (needs kube-apiserver, etcd and kubectl)
    cmds: [deploy/kubernetes/validate.sh]

  dist:
    desc: Build the tare command for Linux, macOS and Windows, in dist
    env: {CGO_ENABLED: 0}
    cmds:
      - for: {matrix: {OS: [linux, darwin, windows], ARCH: [amd64, arm64]}}
        cmd: GOOS={{.ITEM.OS}} GOARCH={{.ITEM.ARCH}} go build -trimpath -ldflags=-s -o dist/{{.ITEM.OS}}-{{.ITEM.ARCH}}/ ./cmd/tare

  bench:
    desc: Measure tare beside the machine's limit and a plain net/http client (-- -count 3 cost error traffic growth loads)
    cmds: ["go run ./internal/selftest/bench {{.CLI_ARGS}}"]

  scorecard:
    desc: Score the verdicts and capacities on a simulated server, over 100 seeds (about 3 hours of CPU time)
    cmds: ["go test -v -count=1 -timeout 6h ./internal/selftest/scorecard -seeds 100 {{.CLI_ARGS}}"]

  test:
    desc: Run tare's own tests, which need only Go
    cmds: ["go tool gotestsum -- -short ./... {{.CLI_ARGS}}"]

  test:external:
    desc: Run all of tare's own tests, also the long ones and those with llama-server, nginx, Slurm or other programs found on PATH
    cmds: ["go tool gotestsum -- -p 1 -timeout 30m $(go list ./... | grep -v '/fidelity$') {{.CLI_ARGS}}"]

  lint:
    desc: Run golangci-lint and go vet
    cmds: [golangci-lint run ./..., go vet ./...]

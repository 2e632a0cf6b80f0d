# Holds your server to its baselines every night, and follows its figures over the commits. Copy this
# to .github/workflows/latency.yml in the server's repository, and change the places marked CHANGE.
#
# Run it by hand, and choose:
#   update  the first time, or to add a passing run
#   reset   to accept a slowdown, with a reason
#   bisect  to find the commit, with the range that a red night gives
name: nightly latency

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        type: choice
        options: [check, update, reset, bisect]
        default: check
      reason:
        description: For reset, why the slowdown is accepted
      range:
        description: For bisect, GOOD..BAD

# A newer run of a group cancels the one that waits, so each run by hand has a group of its own.
concurrency: latency-${{ github.event_name == 'schedule' && 'nightly' || github.run_id }}

permissions:
  contents: write

jobs:
  gates:
    runs-on: ubuntu-latest # CHANGE: a runner that can serve your model, the same kind every night
    env:
      # CHANGE: both commands. For a server that you only deploy, set TARE_URL, TARE_TARGET and TARE_API_KEY in their place.
      TARE_SERVER_BUILD: make
      TARE_SERVER_COMMAND: build/server --port {port}
      TARE_REQUIRE_URL: true # never pass by measuring the embedded mock
      TARE_REQUIRE_BASELINE: true # nor by having nothing to compare with
      TARE_UPDATE: ${{ inputs.task == 'update' }}
      TARE_RESET: ${{ inputs.task == 'reset' }}
      TARE_REASON: ${{ inputs.reason }}
      TARE_BASELINE_DIR: ${{ github.workspace }}/tare-baselines
      TARE_OUTPUT_DIR: ${{ github.workspace }}/tare-report
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # for the baseline's revision, and the order of the commits
          submodules: recursive
      - uses: actions/checkout@v4
        with:
          repository: tarebench/tare # CHANGE: your clone of tare, and pin a ref
          path: .tare
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: .tare/go.mod
          cache-dependency-path: .tare/go.sum
      - name: Install tare
        run: |
          echo /.tare >>.git/info/exclude
          go -C .tare install ./cmd/tare

      - name: Restore the earlier nights
        uses: actions/cache/restore@v4
        with:
          path: tare-report
          key: tare-report-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tare-report-

      # On a server with no prefix cache, ttft/warm always fails: write ttft/cold for ttft.
      - name: Run the gates
        if: ${{ inputs.task != 'bisect' }}
        run: tare run ttft serving --timeout 300m

      # If the time is up, the next run with the same range goes on where this one was.
      - name: Bisect
        if: ${{ inputs.task == 'bisect' }}
        env:
          RANGE: ${{ inputs.range }}
        run: tare bisect --timeout 300m -- "$RANGE" paired-serving paired

      - name: Find steps and creep
        if: ${{ !cancelled() && inputs.task != 'bisect' }}
        run: |
          history=$(tare history)
          printf '\n### History\n\n    %s\n' "${history//$'\n'/$'\n'    }" >>"$GITHUB_STEP_SUMMARY"
          find tare-report -name '*.jsonl' -mtime +14 -delete

      # A gate that fails stores nothing. The baselines of the others are kept, and the job stays red.
      - name: Commit the baselines
        if: ${{ !cancelled() && (inputs.task == 'update' || inputs.task == 'reset') }}
        run: |
          [ -d tare-baselines ] || exit 0
          git add tare-baselines
          git diff --cached --quiet && exit 0
          tare baseline diff HEAD >>"$GITHUB_STEP_SUMMARY"
          git config user.name 'github-actions[bot]'
          git config user.email 'github-actions[bot]@users.noreply.github.com'
          git commit -m 'Refresh the latency baselines' -m "$TARE_REASON"
          git pull --rebase
          git push

      - name: Keep the results for the next night
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: tare-report
          key: tare-report-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tare-report
          path: tare-report

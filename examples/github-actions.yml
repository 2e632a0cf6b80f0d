# Gates your inference server on every push. Copy this to .github/workflows/latency.yml
# in your own repository, and change the four lines marked CHANGE. You write no Go.
#
# To record or refresh the baselines, run the workflow by hand and choose:
#   update  the first time, or to add a passing run
#   reset   to accept a slowdown
name: latency

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      baselines:
        description: What to do with the baselines
        type: choice
        options: [check, update, reset]
        default: check

# Two runs must not load the server at once.
concurrency: latency

permissions:
  contents: write

jobs:
  gates:
    runs-on: ubuntu-latest
    env:
      # On a server with no prefix cache, ttft/warm always fails: write ttft/cold for ttft.
      CHECKS: ttft serving # CHANGE: the gates to run
      TARE_URL: ${{ vars.INFERENCE_URL }} # CHANGE: your server
      TARE_API_KEY: ${{ secrets.INFERENCE_API_KEY }}
      TARE_TARGET: staging # CHANGE: its name in the baselines, whichever runner measures it
      TARE_REVISION: ${{ github.sha }}
      TARE_WAIT_READY_S: 600
      TARE_REQUIRE_URL: true # never pass by measuring the embedded mock
      TARE_REQUIRE_BASELINE: true # nor by having nothing to compare with
      TARE_UPDATE: ${{ inputs.baselines == 'update' }}
      TARE_RESET: ${{ inputs.baselines == 'reset' }}
      TARE_BASELINE_DIR: ${{ github.workspace }}/tare-baselines
      TARE_OUTPUT_DIR: ${{ github.workspace }}/tare-report
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: tarebench/tare # CHANGE: your clone of tare, and pin a ref
          path: .tare
      - uses: actions/setup-go@v5
        with:
          go-version-file: .tare/go.mod
          cache-dependency-path: .tare/go.sum
      - name: Install tare
        working-directory: .tare
        run: go install ./cmd/tare

      # Deploy or start your server here. tare waits for it to answer.

      - name: Run the gates
        run: |
          read -ra checks <<<"$CHECKS"
          tare run "${checks[@]}" --timeout 60m

      # A gate that fails stores nothing. The baselines of the others are kept, and the job stays red.
      - name: Commit the baselines
        if: ${{ !cancelled() && (inputs.baselines == 'update' || inputs.baselines == 'reset') }}
        run: |
          [ -d tare-baselines ] || exit 0
          git add tare-baselines
          git diff --cached --quiet && exit 0
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -m "Refresh the latency baselines"
          git push

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tare-report
          path: tare-report

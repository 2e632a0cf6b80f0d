# Holds each pull request's build of your server to that of its base, on one runner. Copy this to
# .github/workflows/latency-pr.yml, and change the four places marked CHANGE. It needs no baseline.
name: latency of a pull request

on: pull_request

concurrency:
  group: latency-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions:
  contents: read
  pull-requests: write

jobs:
  paired:
    runs-on: ubuntu-latest # CHANGE: a runner that can serve your model
    env:
      # CHANGE: how each build starts. tare puts a free port in place of {port}.
      TARE_SERVER_COMMAND: candidate/build/server --port {port}
      TARE_SERVER_AGAINST_COMMAND: reference/build/server --port {port}
      TARE_REVISION: ${{ github.event.pull_request.head.sha }}
      TARE_OUTPUT_DIR: ${{ github.workspace }}/tare-report
    steps:
      - uses: actions/checkout@v4
        with:
          path: candidate
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: reference
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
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
        working-directory: .tare
        run: go install ./cmd/tare

      - name: Build both sides
        run: |
          for side in candidate reference; do
            make -C "$side" # CHANGE: your build
          done

      - name: Compare them
        run: tare run paired-serving paired/cold --timeout 120m

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: find tare-report -name report.md -exec cat {} + | tee summary.md >>"$GITHUB_STEP_SUMMARY"

      # The token of a fork's pull request cannot comment, so that gets the summary alone.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file summary.md --edit-last --create-if-none

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tare-report
          path: tare-report

# Holds each pull request's build of your server to that of its base, on one runner. Copy this to
# .github/workflows/latency-pr.yml, and change the places marked CHANGE. It needs no baseline.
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
      # CHANGE: both commands. They run in a tree of each revision, and {port} is a free port.
      TARE_SERVER_BUILD: make
      TARE_SERVER_COMMAND: build/server --port {port}
    steps:
      # This gives the merge commit. Its first parent is the base as it is now, which base.sha need not be.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          submodules: recursive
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
        run: |
          echo /.tare >>.git/info/exclude
          go -C .tare install ./cmd/tare

      # Each job gets an empty RUNNER_TEMP, also on a runner that persists. tare adds to the job's summary by itself.
      # On a server with no prefix cache, paired/warm always fails: write paired/cold for paired.
      - name: Compare the builds
        run: tare run paired-serving paired --against_revision 'HEAD^1' --output_dir "$RUNNER_TEMP/tare-report" --timeout 120m

      # The token of a fork's pull request cannot comment, so that gets the job's summary alone.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          marker='<!-- tare summary -->'
          comment=$RUNNER_TEMP/comment.md
          cat "$RUNNER_TEMP/tare-report/summary.md" >"$comment" || printf 'tare measured nothing: see the log of the job.\n\n%s\n' "$marker" >"$comment"
          if git diff --name-only 'HEAD^1' -- tare-baselines | grep -q .; then
            tare baseline diff 'HEAD^1' --baseline_dir tare-baselines >>"$comment"
          fi
          issues=repos/$GITHUB_REPOSITORY/issues
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" |
            jq -s --arg marker "$marker" '[.[][] | select(.user.login == "github-actions[bot]" and (.body | contains($marker))) | .id] | last // empty')
          if [ -n "$earlier" ]; then
            gh api --method PATCH "$issues/comments/$earlier" --field "body=@$comment" --silent
          else
            gh api --method POST "$issues/$NUMBER/comments" --field "body=@$comment" --silent
          fi

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tare-report
          path: ${{ runner.temp }}/tare-report

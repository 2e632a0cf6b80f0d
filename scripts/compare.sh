#!/usr/bin/env bash
# Measures a commit and the working tree in turns, then compares the two.
#
#   scripts/compare.sh COMMIT [RUNS] [TESTS]
#
# The commit is unpacked in a temporary folder, so the checkout is not touched.
# TARE_ variables apply to both sides.
set -euo pipefail

base=${1:?name the commit to compare with}
runs=${2:-6}
tests=${3:-TestPreflight/chat}
root=$(git rev-parse --show-toplevel)
cd "$root"
commit=$(git rev-parse --quiet --verify --short=12 "$base^{commit}") || { echo "$base is not a commit" >&2; exit 2; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/base"
git archive "$commit" | tar -x -C "$work/base"
(cd "$work/base" && go test -c -o "$work/before.test" ./fidelity)
go test -c -o "$work/after.test" ./fidelity
go build -o "$work/tare" ./cmd/tare

out=${TARE_OUTPUT_DIR:-$root/tare-report}/compare-$(date -u +%Y%m%d-%H%M%S)
mkdir -p "$out"

# With no baseline a gate takes one round, and no golden file can change.
measure() {
	echo "run $3 of $runs: $1"
	"$work/$1.test" -test.v -test.timeout=0 -test.run="$tests" -tare.output_dir="$out/$1" -tare.revision="$2" \
		-tare.baseline_dir="$work/none" -tare.update=false -tare.reset=false -tare.require_baseline=false \
		-tare.strict=false >>"$out/$1.log" 2>&1 || echo "  it failed: see $out/$1.log"
}
for ((n = 1; n <= runs; n++)); do
	# Each side goes first as often as the other.
	if ((n % 2)); then measure before "$commit" $n; fi
	measure after working-tree $n
	if ((n % 2 == 0)); then measure before "$commit" $n; fi
done

go tool benchstat -ignore commit "before=$out/before/bench.txt" "after=$out/after/bench.txt" | tee "$out/benchstat.txt"
echo
"$work/tare" compare -o "$out" "$out/before" "$out/after"

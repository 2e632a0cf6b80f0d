#!/usr/bin/env bash
# Builds a release, and keeps what it writes in testdata/released/COMMIT. See README.md.
set -euo pipefail
commit=${1:?usage: testdata/released/record.sh COMMIT}
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
out=$here/$commit
[[ ! -e $out ]] || { echo "$out exists, and what a release wrote is never replaced" >&2; exit 2; }

work=$(mktemp -d)
mock=''
trap '[[ -z $mock ]] || kill "$mock"; rm -rf "$work"' EXIT
unset "${!TARE_@}" "${!SLURM_@}" JOB_COMPLETION_INDEX GITHUB_STEP_SUMMARY

mkdir "$work/source" "$work/user"
git -C "$root" archive "$commit" | tar -C "$work/source" -x
cp -R "$here/program" "$work/source/testdata/program"
go -C "$work/source" build -o "$work/user/tare" ./cmd/tare
go -C "$work/source" test -c -o "$work/user/fidelity.test" ./fidelity
go -C "$work/source" test -c -o "$work/user/program.test" ./testdata/program
go -C "$work/source" test -c -o "$work/user/own.test" ./testdata/program/own
go -C "$root" test ./internal/selftest/released -run TestWriteAPI -api.of="$work/source" -api.to="$work/user/api.txt"

cd "$work/user"
cp -R "$here/inputs" .
./program.test

mkdir help settings
./fidelity.test -test.list=^Test >help/tests.txt
./fidelity.test -h 2>&1 | grep -o '^  -tare\.[a-z0-9_.]*' | cut -d. -f2- >help/settings.txt
for command in run mock compare merge; do
  ./tare "$command" --help >"help/$command.txt"
done

# write_settings NAME FLAG...
write_settings() {
  ./program.test -test.run=TestWriteSettings "${@:2}"
  mv settings.json "settings/$1.json"
}
mapfile -t given <inputs/settings.txt
write_settings defaults
write_settings given "${given[@]/#/-tare.}"
write_settings veeksha -tare.config=inputs/veeksha.yaml

# run TEST WORKLOAD FLAG...
run() {
  ./fidelity.test -test.run="$1" -tare.config="inputs/$2.yaml" -tare.baseline_dir=baselines \
    -tare.machine=example -tare.revision="$commit" "${@:3}"
}

./tare mock --addr=127.0.0.1:0 --tts.server_ttfc_ms=40 --tts.server_tpoc_ms=20 --tts.num_response_chunks=4 \
  --stt.server_ttfc_ms=40 --stt.server_tpoc_ms=20 --stt.num_response_chunks=4 >mock.log &
mock=$!
until grep -q '^ready' mock.log; do
  kill -0 "$mock"
  sleep 0.1
done
run TestTTFT ttft -tare.update
run TestLongPrompt long -tare.update
for workload in closed rate sessions timed log trace completions responses messages embeddings; do
  run TestServing "$workload" -tare.update
done
for workload in speech stt; do
  run TestServing "$workload" -tare.update -tare.url="$(sed -n 's/^mocks: *//p' mock.log)"
done
run TestSearch users -tare.update
run TestSearch arrivals -tare.update
./own.test -tare.config=inputs/closed.yaml -tare.baseline_dir=baselines -tare.machine=example -tare.revision="$commit" -tare.update
run TestPreflight/chat preflight -tare.update
run TestCapacity/chat preflight -tare.update -tare.capacity

wide=(-tare.output_dir=results -tare.ttft.noise_floor_ms=10000 -tare.serving.throughput_limit_pct=100)
run TestServing closed "${wide[@]}" -test.count=4
run TestTTFT/cold ttft "${wide[@]}"
run TestPreflight/chat preflight "${wide[@]}"
run TestTTFT/warm ttft "${wide[@]}"
run TestLongPrompt/cold long "${wide[@]}"
run TestSearch users "${wide[@]}"
run TestCapacity/chat preflight "${wide[@]}" -tare.capacity
run TestServing closed "${wide[@]}" -tare.sweep=serving.concurrency=1,2
engine='./tare mock --addr=127.0.0.1:0 --engine-addr=127.0.0.1:{port} --engine.decode_ms=20'
pair=(-tare.server.command="$engine" -tare.server.against_command="$engine")
run TestPaired$/cold ttft "${wide[@]}" "${pair[@]}"
run TestPairedServing closed "${wide[@]}" "${pair[@]}"

# fails FOLDER TEST WORKLOAD FLAG...: a run that must fail, in a folder named for its cause.
fails() {
  if run "${@:2}" -tare.output_dir="failures/$1"; then
    echo "$1 did not fail" >&2
    exit 1
  fi
}
fails prefill TestTTFT/cold ttft -tare.engine.prefill_ms=1000
fails decode TestServing closed -tare.engine.decode_ms=100
fails exited-before-ready TestServing closed -tare.server.command='echo context canceled {port}; exit 3'
fails exited-in-run TestServing closed -tare.serving.num_requests=1000 -tare.server.command="timeout --foreground -s KILL 1 $engine; echo context canceled; exit 3"
fails unreachable TestServing closed -tare.url=http://127.0.0.1:1
fails time-limit TestServing timed -tare.serving.duration_s=600 -test.timeout=20s
fails missing-file TestServing closed -tare.serving.prompts_file=inputs/missing.txt
timeout --foreground -s INT 1 ./fidelity.test -test.run=TestServing -tare.config=inputs/closed.yaml -tare.serving.num_requests=1000 \
  -tare.machine=example -tare.revision="$commit" -tare.output_dir=failures/interrupted || true

# The shards measure an engine five times slower than that of their baseline.
start=$(date -u -d '+3 sec' +%FT%TZ)
shard() {
  SLURMD_NODENAME=node$1 run TestServing closed -tare.engine.decode_ms=100 -tare.serving.slo.e2e_ms=60000 \
    -tare.shard.index="$1" -tare.shard.count=2 -tare.shard.start_at="$start" -tare.output_dir="shards/node$1"
}
shard 0 &
shard 1
wait $!

find results failures shards \( -name index.html -o -name '.*' \) -type f -delete
find results failures shards -type f -exec sed -i -e "s|$work/user|/project|g" -e 's/^cpu: .*/cpu: example/' {} +
mkdir "$out"
cp -R api.txt help settings baselines results failures shards "$out"

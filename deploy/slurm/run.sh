#!/usr/bin/env bash
# Runs the serving check as one shard on each node of a Slurm job, and merges the results.
# It needs no shared file system. docs/distributed.md is the manual.
#SBATCH --job-name=tare --nodes=2 --exclusive
# shellcheck disable=SC2016 # the scripts in single quotes are expanded on the nodes
set -euo pipefail

usage() {
  cat <<'END'
usage: deploy/slurm/run.sh [-N NODES] [-o OUT] [-l SECONDS] [-b DIR] [-t DIR] [-- SALLOC_OPTION...]

Run it at the root of the checkout: on a login node, inside an allocation or with sbatch.
Settings are TARE_ variables, or the file that TARE_CONFIG names.

  -N  nodes to load from (default: all of the allocation, or else 2)
  -o  output folder (default: TARE_OUTPUT_DIR, or tare-report)
  -l  time that the shards get to warm up before the common start (default 30)
  -b  folder with tare, already built (default: build it)
  -t  folder on each node for the binary and its results (default /tmp)
END
}

say() { echo "tare: $*" >&2; }
die() { say "$2"; exit "$1"; }

# on NODES SCRIPT ARG... runs a shell script once on each of a list of nodes, with the
# node's own folder in $dir. One task's failure does not end the others. With $label
# set, each line of output begins with its task's number.
on() {
  local list=$1 script=$2 count
  count=$(tr , '\n' <<<"$list" | wc -l)
  shift 2
  srun --nodelist="$list" --nodes="$count" --ntasks="$count" --ntasks-per-node=1 --whole --overlap \
    --kill-on-bad-exit=0 --wait=0 --export=ALL --chdir=/ --input=none ${label:+--label} \
    /bin/sh -ec 'dir=$0.$SLURMD_NODENAME; '"$script" "$remote" "$@"
}

nodes='' out=${TARE_OUTPUT_DIR:-tare-report} lead=30 bin='' scratch=/tmp label='' interrupted=''
while getopts N:o:l:b:t:h option; do
  case $option in
    N) nodes=$OPTARG ;;
    o) out=$OPTARG ;;
    l) lead=$OPTARG ;;
    b) bin=$OPTARG ;;
    t) scratch=$OPTARG ;;
    h) usage; exit ;;
    *) usage >&2; exit 2 ;;
  esac
done
shift $((OPTIND - 1))
nodes=${nodes:-${SLURM_JOB_NUM_NODES:-2}}
[[ $nodes =~ ^[1-9][0-9]*$ && $nodes -ge 2 ]] || die 2 "want 2 nodes or more, and got $nodes; on one machine, use tare run"
[[ $lead =~ ^[1-9][0-9]*$ ]] || die 2 "-l wants whole seconds, and got $lead"
[[ $scratch == /* ]] || die 2 "-t wants an absolute path, and got $scratch"
[[ -z ${SLURM_JOB_ID:-} || $# -eq 0 ]] || die 2 "options for salloc have no use inside an allocation: $*"
[[ $nodes -le ${SLURM_JOB_NUM_NODES:-$nodes} ]] || die 2 "-N is $nodes, and the allocation has $SLURM_JOB_NUM_NODES nodes"
command -v srun >/dev/null || die 2 "srun is not on PATH: run this where Slurm's commands are"
shipped=(TARE_CONFIG TARE_SERVING_PROMPTS_FILE TARE_SERVING_AUDIO_FILE TARE_CA_FILE)
for variable in "${shipped[@]}"; do
  [[ -z ${!variable:-} || -f ${!variable} ]] || die 2 "$variable: ${!variable} is not a file"
done

work=$(mktemp -d -t tare.XXXXXXXX) own_job='' remote='' merger=''
clean_up() {
  rm -rf "$work"
  if [[ $remote ]]; then # sbcast reaches every node of the allocation, also those that -N leaves out
    on "$(scontrol show hostnames "$SLURM_JOB_NODELIST" | paste -sd,)" 'rm -f "$0.tar"' || say "$remote.tar is left on some nodes"
  fi
  [[ -z $own_job ]] || scancel "$own_job"
}
trap clean_up EXIT

if [[ -z $bin ]]; then
  [[ -d cmd/tare ]] || die 2 "run this at the root of tare's checkout, or give -b"
  say "building"
  bin=$work/bin
  CGO_ENABLED=0 go build -o "$bin/tare" ./cmd/tare
  if [[ ${GOARCH:-} ]]; then # the nodes have another processor than this machine, which merges
    merger=$work/tare
    CGO_ENABLED=0 GOARCH='' go build -o "$merger" ./cmd/tare
  fi
fi
[[ -x $bin/tare ]] || die 2 "$bin must hold the program tare"

if [[ -z ${SLURM_JOB_ID:-} ]]; then
  # With a command of its own, salloc would give the nodes up on Ctrl-C, before the
  # results are back. The wait is bounded, since Slurm may queue an impossible request.
  salloc --nodes="$nodes" --exclusive --immediate=600 "$@" --no-shell --job-name="${work##*/}"
  read -r own_job SLURM_JOB_NODELIST < <(squeue --noheader --me --name="${work##*/}" --format='%i %N')
  export SLURM_JOB_ID=$own_job
fi

mapfile -t names < <(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n "1,${nodes}p")
remote=$scratch/${work##*/}-job-$SLURM_JOB_ID # each node works in $remote.<its name>
gathered=$out/shards/job-$SLURM_JOB_ID-$(date -u +%Y%m%d-%H%M%S)
mkdir -p "$gathered"
all=$(IFS=,; echo "${names[*]}")

ship() {
  local bundle=$work/bundle variable baselines=${TARE_BASELINE_DIR:-testdata/baselines}
  mkdir -p "$bundle/baselines"
  cp "$bin/tare" "$bundle/"
  # A copy of the baselines tells each node what load it is certified for.
  [[ ! -d $baselines ]] || cp -R "$baselines/." "$bundle/baselines"
  {
    echo 'unset TARE_SHARD_INDEX TARE_SHARD_COUNT GITHUB_STEP_SUMMARY'
    for variable in "${shipped[@]}"; do
      [[ -n ${!variable:-} ]] || continue
      mkdir "$bundle/$variable"
      cp "${!variable}" "$bundle/$variable/"
      echo "export $variable=\"\$(echo \"\$dir/$variable\"/*)\""
    done
    echo 'export TARE_OUTPUT_DIR="$dir/out" TARE_BASELINE_DIR="$dir/baselines" TARE_UPDATE=0 TARE_RESET=0'
  } >"$bundle/environment"
  (umask 077; tar -C "$bundle" -cf "$work/bundle.tar" .) # the settings may hold a key
  sbcast --force --preserve "$work/bundle.tar" "$remote.tar"
  label=1 on "$all" 'mkdir -m 700 "$dir"; mkdir "$dir/out"; tar -C "$dir" --no-overwrite-dir -xof "$0.tar"'
}

# measure runs checks on every node. On Ctrl-C it interrupts them itself, since
# srun would kill them before they had written what they measured.
measure() {
  label=1 on "$all" 'cd "$dir"; . ./environment; echo $$ >pid; exec ./tare run "$@"' "$@" &
  local step=$! status=0
  trap 'interrupted=1; on "$all" "kill -INT \$(cat \"\$dir/pid\")" || true' INT TERM
  until wait "$step"; do # a signal also ends the wait
    status=$?
    kill -0 "$step" 2>/dev/null || break
  done
  trap - INT TERM
  return "$status"
}

# gather takes one node at a time, since the output of several tasks interleaves.
gather() {
  local node
  for node in "${names[@]}"; do
    mkdir "$gathered/$node"
    if on "$node" 'tar -C "$dir/out" -czf - .' | tar -C "$gathered/$node" -xozf -; then
      on "$node" 'rm -rf "$dir"' || say "$remote.$node is left on $node"
    else
      say "nothing came back from $node; what it measured is still there, in $remote.$node"
    fi
  done
}

# The nodes have no checkout to take a revision from. A file's own setting stands.
if [[ -z ${TARE_REVISION:-} ]] && ! grep -qs '^revision *:' "${TARE_CONFIG:-/dev/null}"; then
  TARE_REVISION=$(git rev-parse --short=12 HEAD 2>/dev/null || true)
  export TARE_REVISION
fi
# Only the file knows its own pathway, so then every pathway that it leaves on is checked.
preflight=preflight/${TARE_SERVING_PATHWAY:-chat}
[[ -n ${TARE_SERVING_PATHWAY:-} ]] || ! grep -qs pathway "${TARE_CONFIG:-/dev/null}" || preflight=preflight

say "shipping to $all"
ship

say "running the preflight on each node"
if ! measure "$preflight" --text.completions_stream --require_baseline=false || [[ $interrupted ]]; then
  gather
  die 1 "the preflight did not pass on every node, so no load was sent; the reports are in $gathered"
fi

start=$(date -u -d "@$(($(date +%s) + lead))" +%Y-%m-%dT%H:%M:%SZ)
say "the load starts at $start"
loaded=0 merged=0
measure serving --shard.start_at="$start" || loaded=$?
gather
"${merger:-$bin/tare}" merge -o "$out" -- "$gathered" || merged=$?
[[ $loaded -eq 0 ]] || die 1 "the load did not end well on every node (srun's status was $loaded); what the nodes measured is kept in $gathered"
exit "$merged"

#!/usr/bin/env bash
# Runs a command on a Slurm cluster of two nodes, n1 and n2, made for the occasion on
# this machine, with TARE_URL set to a `tare mock`.
#
#   deploy/slurm/sandbox.sh TARE_BINARY COMMAND...
#
# The daemons listen on every address and trust every caller, so all of it runs in a
# network namespace of its own. That needs root, and leaves the command no network.
set -euo pipefail

inside() {
  set -euo pipefail
  local tare=$1 host node
  shift
  ip link set lo up
  ip addr add 127.0.0.2/8 dev lo # with only 127.0.0.1, getaddrinfo fails in the daemons
  unset "${!SLURM_@}"
  dir=$(mktemp -d) host=$(hostname -s) pids=()
  export SLURM_CONF=$dir/slurm.conf TARE_URL=http://127.0.0.1:8000
  cat >"$SLURM_CONF" <<END
ClusterName=tare
SlurmctldHost=$host(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation=$dir
SlurmctldPidFile=$dir/controller.pid
SlurmdSpoolDir=$dir/%n
SlurmdPidFile=$dir/%n.pid
ProctrackType=proctrack/linuxproc
MessageTimeout=60
KillWait=5
NodeName=n[1-2] NodeHostname=$host NodeAddr=127.0.0.1 Port=[17001-17002]
PartitionName=all Nodes=ALL Default=YES MaxTime=10
END
  stop() {
    # A job's tasks would outlive the daemons.
    timeout 10 scancel --user=root 2>/dev/null || true
    for _ in {1..50}; do
      [[ $(timeout 2 squeue -h 2>/dev/null) ]] || break
      sleep 0.2
    done
    kill "${pids[@]}" 2>/dev/null || true
    wait
    cat "$dir/mock.log"
    rm -rf "$dir"
  }
  trap stop EXIT
  trap 'exit 143' INT TERM
  "$tare" mock --text.server_ttfc_ms=20 --text.server_tpoc_ms=5 >"$dir/mock.log" 2>&1 &
  pids+=($!)
  slurmctld -D >"$dir/controller.log" 2>&1 &
  pids+=($!)
  for node in n1 n2; do
    mkdir "$dir/$node"
    slurmd -D -N "$node" >"$dir/$node.log" 2>&1 &
    pids+=($!)
  done
  until [[ $(timeout 2 sinfo -h -t idle -o %D 2>/dev/null) == 2 ]] && grep -q ^ready "$dir/mock.log"; do
    if ((SECONDS > 60)); then
      echo "tare: the cluster was not ready within a minute" >&2
      tail -n 20 "$dir"/*.log >&2
      exit 1
    fi
    sleep 0.2
  done
  timeout 600 "$@" &
  pids+=($!)
  wait $!
}

if [[ $# -lt 2 ]]; then
  echo "usage: $0 TARE_BINARY COMMAND..." >&2
  exit 2
fi
exec unshare --net bash -c "$(declare -f inside); inside \"\$@\"" sandbox "$@"

#!/usr/bin/env bash
# Validates the manifests beside it against a real API server, and shows that the
# server refuses a misspelt field. There is no node, so no pod runs.
#
# It needs etcd, kube-apiserver, kubectl, openssl and ip, and root for the network
# namespace that keeps the servers to itself.
set -euo pipefail

inside() {
  set -euo pipefail
  local manifests=$1 sizes refusal
  ip link set lo up
  dir=$(mktemp -d) pids=()
  stop() {
    kill -KILL "${pids[@]}" 2>/dev/null || true # their state is thrown away
    wait 2>/dev/null
    rm -rf "$dir"
  }
  fail() { echo "tare: $*" >&2; exit 1; }
  trap stop EXIT
  trap 'exit 143' INT TERM
  cd "$dir"
  openssl genrsa -out accounts.key 2048 2>/dev/null
  echo 'validate,admin,1,system:masters' >tokens.csv
  etcd --data-dir etcd >etcd.log 2>&1 &
  pids+=($!)
  kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
    --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key --service-account-issuer=tare \
    --disable-admission-plugins=ServiceAccount >apiserver.log 2>&1 &
  pids+=($!)
  : >kubeconfig
  kubectl() {
    command kubectl --kubeconfig=kubeconfig --cache-dir=cache --server=https://127.0.0.1:6443 --token=validate \
      --insecure-skip-tls-verify --request-timeout=60s "$@"
  }
  until kubectl get --raw=/readyz >/dev/null 2>&1 && kubectl get namespace default >/dev/null 2>&1; do
    ((SECONDS < 120)) || fail "the API server was not ready within two minutes: $(tail -n 20 ./*.log)"
    sleep 0.5
  done

  kubectl label namespace default pod-security.kubernetes.io/{enforce,warn}=restricted
  local create=(kubectl create --dry-run=server --validate=strict --warnings-as-errors)
  "${create[@]}" -f "$manifests/results.yaml" -f "$manifests/job.yaml"
  kubectl create secret generic tare --from-literal=api-key=none
  kubectl create configmap tare --from-literal=TARE_URL=http://127.0.0.1:8000 \
    --from-literal=TARE_SHARD_START_AT="$(date -u -d '+5 min' +%FT%TZ)"

  sizes=$("${create[@]}" -f "$manifests/job.yaml" \
    -o 'jsonpath={.spec.completions} {.spec.parallelism} {.spec.template.spec.containers[0].env[?(@.name=="TARE_SHARD_COUNT")].value}')
  [[ $sizes == "${sizes%% *} ${sizes%% *} ${sizes%% *}" ]] || fail "completions, parallelism and TARE_SHARD_COUNT must be equal, and are $sizes"

  if refusal=$(sed 's/parallelism:/paralellism:/' "$manifests/job.yaml" | "${create[@]}" -f - 2>&1) || [[ $refusal != *'unknown field'* ]]; then
    fail "a misspelt field was not refused as such, so this check proves nothing: $refusal"
  fi
  echo "a misspelt field is refused: $refusal"
  echo "the manifests are valid"
}

for program in etcd kube-apiserver kubectl openssl ip; do
  command -v "$program" >/dev/null || { echo "tare: $program is not on PATH" >&2; exit 2; }
done
exec unshare --net bash -c "$(declare -f inside); inside \"\$@\"" validate "$(cd "$(dirname "$0")" && pwd)"

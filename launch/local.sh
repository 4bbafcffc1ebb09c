#!/usr/bin/env bash
# Usage: local.sh [--dry-run] [--processes=N] [--port=PORT] -- COMMAND...
#
# Runs one command as N processes on this machine (default 2). Process i takes GPU i, if
# there are GPUs. SIGTERM or Ctrl-C saves the run and stops them all.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

processes=2
port=$((20000 + RANDOM % 10000))
while (($#)) && [[ $1 != -- ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --dry-run) dry_run=true ;;
    --processes=*) processes=${1#*=} ;;
    --port=*) port=${1#*=} ;;
    *) refuse "unknown option '$1'. The command goes after --." ;;
  esac
  shift
done
(($# > 1)) || refuse "give a command after --."
shift
require_count --processes "$processes"
require_count --port "$port"

signal_all() {
  local pid
  for pid in $(jobs -pr); do kill "-$1" "$pid" 2>/dev/null || true; done
}
trap 'signal_all TERM' TERM INT HUP

pids=()
for ((id = 0; id < processes; id++)); do
  process=(env "MINDCRAFT_COORDINATOR=127.0.0.1:$port" "MINDCRAFT_PROCESS_COUNT=$processes"
    "MINDCRAFT_PROCESS_ID=$id" "JAX_LOCAL_DEVICE_IDS=$id" "$@")
  if $dry_run; then
    printf '%s &\n' "$(quoted "${process[@]}")"
  else
    "${process[@]}" &
    pids+=($!)
  fi
done
if $dry_run; then echo wait && exit; fi

# Once one process has failed, the others get a moment to say why. They would wait minutes for it.
# Those of a sweep or cross-validation do not need it, and go on.
apart=false
for word; do [[ $word == sweep || $word == crossval ]] && apart=true; done
status=0 deadline=0
while ((${#pids[@]})); do
  sleep 0.1 || true
  for id in "${!pids[@]}"; do
    kill -0 "${pids[id]}" 2>/dev/null && continue
    if ((status == 0)); then
      wait "${pids[id]}" || status=$?
      deadline=$((SECONDS + 10))
    fi
    unset 'pids[id]'
  done
  if ! $apart && ((status && SECONDS >= deadline)); then signal_all KILL; fi
done
exit "$status"

#!/usr/bin/env bash
# Usage: tpu.sh [--dry-run] NAME ZONE create GCLOUD_OPTION...
#        tpu.sh [--dry-run] NAME ZONE run COMMAND...
#        tpu.sh [--dry-run] NAME ZONE delete
#
# create queues a Cloud TPU and waits for it; give --accelerator-type and --runtime-version.
# run starts a command on all of its workers, in their home folders.
# delete removes the TPU and its request. The project is gcloud's current one.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

case ${1:-} in
  -h | --help) usage && exit ;;
  --dry-run) dry_run=true && shift ;;
esac
(($# >= 3)) || refuse "give NAME ZONE and one of create, run and delete. See --help."
name=$1 zone=$2 action=$3
shift 3

queued() {
  run gcloud compute tpus queued-resources "$1" "$name" "--zone=$zone" "${@:2}"
}

wait_until_active() {
  local state
  while state=$(queued describe '--format=value(state.state)') || exit; do
    if $dry_run; then printf '%s\n' "$state" && return; fi
    echo "$name is $state" >&2
    case $state in
      ACTIVE) return ;;
      FAILED | SUSPENDING | SUSPENDED | DELETING) refuse "$name will not start. Delete it, and create it again." ;;
    esac
    sleep 30
  done
}

case $action in
  create)
    queued create "--node-id=$name" "$@"
    wait_until_active
    ;;
  run)
    (($#)) || refuse "give a command after run."
    run gcloud compute tpus tpu-vm ssh "$name" "--zone=$zone" --worker=all \
      "--command=$(quoted env MINDCRAFT_CLUSTER=tpu "$@")"
    ;;
  delete) queued delete --force --quiet "$@" ;;
  *) refuse "the action is create, run or delete, not '$action'." ;;
esac

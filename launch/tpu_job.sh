#!/usr/bin/env bash
# What tpu.sh runs on each worker: tpu_job.sh JOB COMMAND..., or with no arguments, stop every job.
# When SSH drops, gcloud runs this again. So it starts the command only once, detached, and follows its log.
set -euo pipefail

if (($# == 0)); then
  for job in mindcraft-jobs/*/; do
    if [[ -e $job/pid ]] && ! flock --nonblock "$job/running" true; then
      kill -TERM "$(<"$job/pid")" 2>/dev/null || true # It may have just ended.
      flock "$job/running" true
    fi
  done
  exit
fi

# A sweep's workers take their shares by these numbers, which a TPU VM's metadata holds.
attribute() {
  curl --silent --fail --retry 5 --header Metadata-Flavor:Google \
    "http://metadata.google.internal/computeMetadata/v1/instance/attributes/$1" 2>/dev/null
}
if index=$(attribute agent-worker-number) && workers=$(attribute worker-network-endpoints); then
  commas=${workers//[^,]/}
  export MINDCRAFT_PROCESS_ID=$index MINDCRAFT_PROCESS_COUNT=$((${#commas} + 1))
fi

job=mindcraft-jobs/$1
shift
mkdir -p "$job"
{
  if flock --nonblock 9 && [[ ! -e $job/log ]]; then
    printf %s "${*@Q}" >"$job/command"
    : >"$job/log"
    # It inherits the lock, and so holds it until the command has ended.
    # shellcheck disable=SC2016
    setsid bash -c '"$@" 9>&- & echo $! >"$0/pid"; wait $!; echo $? >"$0/status"' "$job" "$@" \
      </dev/null &>>"$job/log" &
  fi
} 9>>"$job/running"
if [[ $(<"$job/command") != "${*@Q}" ]]; then
  echo "$job is the job of another command. Choose another --job, or none." >&2
  exit 2
fi

flock "$job/running" true &>/dev/null &
tail --lines=+1 --follow --sleep-interval=0.2 --pid=$! "$job/log"
if [[ ! -s $job/status ]]; then
  echo "$job was killed, or its machine restarted." >&2
  exit 1
fi
exit "$(<"$job/status")"

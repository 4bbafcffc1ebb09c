#!/usr/bin/env bash
# Usage: slurm.sh [--dry-run] [--shards=N] [SBATCH_OPTION...] -- COMMAND...
#
# Submits a job that saves, requeues and resumes when it is preempted or nears its time limit.
# All of the job's tasks train one run, or share the runs of one sweep or cross-validation. With
# --shards, it submits an array of N one-task jobs, and adds shard=i/N to each one's sweep command.
# There is one task a node, which uses all its GPUs, unless you give an --ntasks option.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source-path=SCRIPTDIR
source "$here/common.sh"

shards=0
# sbatch lets a later option override an earlier one, so the user's come last.
defaults=(--job-name=mindcraft --requeue --open-mode=append --signal=TERM@120)
options=()
while (($#)) && [[ $1 != -- ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --dry-run) dry_run=true ;;
    --shards | --shards=*)
      shards=${1#--shards=}
      require_count --shards= "$shards"
      defaults+=("--array=0-$((shards - 1))" --ntasks=1)
      ;;
    *) options+=("$1") ;;
  esac
  shift
done
(($# > 1)) || refuse "give a command after --."
shift

# Left alone, Slurm fits as many tasks of --cpus-per-task as it can on a node that it gives out whole.
if ! ((shards)) && ! [[ " ${options[*]-}" =~ \ (-n|--ntasks) ]]; then defaults+=(--ntasks-per-node=1); fi

run sbatch "${defaults[@]}" ${options[@]+"${options[@]}"} "$here/slurm_job.sh" "$shards" "$@"

#!/usr/bin/env bash
# The batch script that slurm.sh submits: slurm_job.sh SHARDS COMMAND... SHARDS is 0 for a single run.
set -uo pipefail

shards=$1
shift
job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
  # One element's SLURM_JOB_ID also names the whole array.
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  if ((shards)); then set -- "$@" "shard=$SLURM_ARRAY_TASK_ID/$shards"; fi
fi

# This shell gets SIGTERM only when Slurm itself ends the job: it has been cancelled, or is already
# being requeued. The trap runs once srun has returned, so the tasks have time to save.
trap 'exit 143' TERM

# With these, srun binds each task to its own GPUs. Under cgroups the others' are then hidden, and NCCL
# cannot reach them. Without, the step has all of the job's GPUs, and a node's tasks share them out.
# --gpu-bind=none is no substitute: in Slurm 22.05 it also takes CUDA_VISIBLE_DEVICES away.
unset SLURM_GPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_GPU_BIND SLURM_TRES_BIND

# Some releases of srun do not inherit --cpus-per-task. No task is killed because another has exited:
# a sweep's tasks end at different times, and a kill would hide the exit status that asks for a requeue.
srun ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} --kill-on-bad-exit=0 --wait=0 "$@"
status=$?

# SIGTERM reached the tasks alone: the warning before the time limit, or a preemption's grace time.
if ((status == 143)); then
  echo "Requeueing job $job" >&2
  scontrol requeue "$job"
fi
exit "$status"

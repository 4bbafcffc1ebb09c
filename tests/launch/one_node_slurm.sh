#!/usr/bin/env bash
# Runs a one-node Slurm out of the folder $1. Start it as root, in namespaces of its own.
set -euo pipefail
cd "$1"

ip link set lo up
ip address add 127.0.0.2/8 dev lo # glibc resolves no name while 127.0.0.1 is the only address
mkdir state spool
# Slurm only needs device files to hand out GPUs.
for gpu in 0 1 2 3; do mknod "gpu$gpu" c 1 3; done
echo "Name=gpu File=$PWD/gpu[0-3]" >gres.conf
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket,cred_expire=10
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:4
PartitionName=normal Nodes=localhost Default=YES PriorityTier=1
PartitionName=graceful Nodes=localhost PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes=localhost PriorityTier=2
CONF

mungekey --create --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \
  --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
export SLURM_CONF=$PWD/slurm.conf
slurmctld -D &>slurmctld.log &
slurmd -D -N localhost &>slurmd.log &
touch started
wait

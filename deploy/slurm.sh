#!/usr/bin/env bash
# UNTRIED on a real cluster: it has run only on Slurm nodes that were namespaces of one machine.
#
#   sbatch --nodes=8 deploy/slurm.sh /shared/runs/9x9 --minutes=1400 [more flags of the loop]
#
# The job's first node trains, and every other node feeds it games. The run must be on a disk that
# all nodes share, and minigo must be on the PATH. Submit the same line again to resume.
#
# Two minutes before the time limit Slurm signals this script, and the run stops in order.
# With --no-kill the job outlives the loss of a feeder's node.
#SBATCH --job-name=minigo
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --time=24:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --no-kill
set -euo pipefail

refuse() {
  echo "slurm.sh: $1" >&2
  exit 2
}

[[ -n ${SLURM_JOB_ID:-} ]] || refuse "this is no Slurm job; start it with sbatch"
[[ $# -ge 1 && $1 != -* ]] || refuse "name the run's folder first, and then the loop's flags"
run=$(realpath --canonicalize-missing "$1")
shift
mapfile -t feeders < <(scontrol show hostnames "$SLURM_JOB_NODELIST" | grep -vxF "$SLURMD_NODENAME")
[[ ${#feeders[@]} -ge 1 ]] || refuse "no node is left for self-play; ask for --nodes=2 or more"

weights_version() {
  stat --format='%i %y' "$run/work_dir/selfplay.safetensors" 2>/dev/null || true
}

loop_is_running() {
  kill -0 "$loop" 2>/dev/null
}

before=$(weights_version)
minigo loop --base_dir="$run" --workers=0 "$@" &
loop=$!
trap 'kill -TERM "$loop" 2>/dev/null || true' TERM INT

# Feeders read the run's flags, which are in place once the loop has handed out weights.
while loop_is_running && [[ $(weights_version) == "$before" ]]; do
  sleep 1
done

# A step for each node, so that the failure of one leaves the others playing.
if loop_is_running; then
  for node in "${feeders[@]}"; do
    srun --nodes=1 --ntasks=1 --nodelist="$node" --cpu-bind=none \
      minigo selfplay --load_file="$run" --run_forever --verbose=0 &
  done
fi

while loop_is_running; do
  sleep 1
done
status=0
wait "$loop" || status=$?

# A signal to srun would kill its feeder. This one lets each store its finished games.
while [[ -n $(jobs -pr) ]]; do
  scancel --signal=TERM "$SLURM_JOB_ID" || true
  sleep 1
done
exit "$status"

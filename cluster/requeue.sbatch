#!/bin/bash
# A study, or a fit, that may outlast its time limit. Five minutes before the limit it writes a
# checkpoint and puts itself back in the queue, as often as it takes. The command needs --out.
# A study that should replace other results there takes --overwrite, which then spares checkpoints.
#
#   sbatch cluster/requeue.sbatch
#   sbatch cluster/requeue.sbatch threshold --k 4 --n 1e3:1e9:x10 --out k4
#
#SBATCH --job-name=tpca
#SBATCH --ntasks=64
#SBATCH --mem-per-cpu=2G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# Load the MPI that tpca-dist was built with here, for example: module load openmpi

(($#)) || set -- study --engine dense --n 200,400,800 --beta 1 --beta-exponent 0.5 \
    --sweep 0.1:2:0.1 --trials 100000 --out "tpca-$SLURM_JOB_ID"

# Intel's mpirun is a shell script, which the warning would kill. The program behind it passes it on.
mpirun=$(command -v mpirun)
if [[ $(head -c 2 "$mpirun") == '#!' && -x ${mpirun%/*}/mpiexec.hydra ]]; then
    mpirun=${mpirun%/*}/mpiexec.hydra
fi

# Slurm warns this script, which tells mpirun, which tells the ranks. The shell runs a trap only
# between commands or in `wait`, so mpirun goes to the background.
"$mpirun" -n "$SLURM_NTASKS" tpca-dist "$@" --resume &
launcher=$!
trap 'warned=1; kill -USR1 "$launcher"' USR1
warned=1
while ((warned)); do
    warned=0
    wait "$launcher"
    status=$?
done

stopped_at_checkpoint=75
if ((status == stopped_at_checkpoint)); then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

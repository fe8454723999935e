#!/bin/bash
# One tensor too large for a node, on one rank per core.
#
#   sbatch cluster/large-tensor.sbatch
#   sbatch --ntasks=256 cluster/large-tensor.sbatch fit tensor.npy --out result
#
# Size the job first: tpca COMMAND... --dry-run --ranks 64 --memory-limit 9G
#
#SBATCH --job-name=tpca
#SBATCH --ntasks=64
#SBATCH --mem-per-cpu=10G
#SBATCH --time=1:00:00
set -euo pipefail

# Load the MPI that tpca-dist was built with here, for example: module load openmpi

(($#)) || set -- simulate --n 5000 --k 3 --beta 100 --paper --out "tpca-$SLURM_JOB_ID"
mpirun -n "$SLURM_NTASKS" tpca-dist "$@"

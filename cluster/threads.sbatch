#!/bin/bash
# One rank per socket, with a thread on each of its cores. Fewer ranks mean a shorter allreduce and
# fewer copies of the vectors. Set the two counts below to the sockets and cores of your nodes.
#
#   sbatch cluster/threads.sbatch
#   sbatch --nodes=16 cluster/threads.sbatch fit tensor.npy --out result
#
#SBATCH --job-name=tpca
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=32
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
set -euo pipefail

# Load the MPI that tpca-dist was built with here, for example: module load openmpi

(($#)) || set -- simulate --n 5000 --k 3 --beta 100 --paper --out "tpca-$SLURM_JOB_ID"
mpirun -n "$SLURM_NTASKS" --map-by socket --bind-to socket \
    tpca-dist "$@" --threads "$SLURM_CPUS_PER_TASK"

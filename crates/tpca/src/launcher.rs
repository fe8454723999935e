//! Notices a launcher that started many lone copies of the program instead of one job.

use std::env;

use crate::error::Error;

/// Set by users who start independent runs from one launcher on purpose.
const INDEPENDENT: &str = "TPCA_INDEPENDENT";

/// A launcher, and the variables by which it tells its processes who they are.
struct Launcher {
    name: &'static str,
    /// Set by this launcher alone.
    mark: &'static str,
    size: &'static str,
    rank: &'static str,
}

/// An `mpirun` may run inside a step of `srun`, so it comes first.
const LAUNCHERS: [Launcher; 3] = [
    Launcher {
        name: "Open MPI's mpirun",
        mark: "OMPI_COMM_WORLD_SIZE",
        size: "OMPI_COMM_WORLD_SIZE",
        rank: "OMPI_COMM_WORLD_RANK",
    },
    Launcher {
        name: "the mpirun of MPICH or Intel MPI",
        mark: "MPI_LOCALNRANKS",
        size: "PMI_SIZE",
        rank: "PMI_RANK",
    },
    // SLURM_NTASKS would not do: a batch script has it too.
    Launcher {
        name: "srun",
        mark: "SLURM_STEP_NUM_TASKS",
        size: "SLURM_STEP_NUM_TASKS",
        rank: "SLURM_PROCID",
    },
];

/// What a launcher says that it started.
#[derive(Debug, PartialEq)]
pub(crate) struct Launch {
    launcher: &'static str,
    size: usize,
    rank: usize,
}

impl Launch {
    /// The launch, if it has several processes and yet this one is in a job of `ranks` = 1.
    pub(crate) fn mistaken(ranks: usize) -> Option<Self> {
        Self::of_several(|name| env::var(name).ok()).filter(|_| ranks == 1)
    }

    fn of_several(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let launcher = LAUNCHERS.iter().find(|launcher| variable(launcher.mark).is_some())?;
        // `srun -n 64 --pty bash` gives one shell, in which a command runs once.
        let interactive = launcher.name == "srun" && variable("SLURM_PTY_PORT").is_some();
        let number = |name| variable(name)?.parse().ok();
        let (size, rank) = (number(launcher.size)?, number(launcher.rank)?);
        let intended = size == 1 || interactive || variable(INDEPENDENT).is_some();
        (!intended).then_some(Self { launcher: launcher.name, size, rank })
    }

    /// Prints the way out on the first copy, and returns this copy's exit status. The others leave
    /// with 0, or the launcher might kill the first before it has spoken.
    pub(crate) fn explain(&self, program: &str) -> u8 {
        let Self { launcher, size, rank } = self;
        if *rank > 0 {
            return 0;
        }
        let way_out = if program == "tpca" {
            "tpca does not use MPI: launch tpca-dist instead"
        } else {
            "the launcher does not belong to the MPI that it was built with: use that MPI's \
             mpirun, or the --mpi option of srun that suits it"
        };
        Error::bad_input(format_args!(
            "{launcher} started {size} copies of {program} that would each do the whole job, \
             because {way_out} (or set {INDEPENDENT}=1 if separate runs are what you want)"
        ))
        .report()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(environment: &str) -> Option<(usize, usize)> {
        let variable = |name: &str| {
            let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Launch::of_several(variable).map(|launch| (launch.rank, launch.size))
    }

    #[test]
    fn each_launcher_is_noticed() {
        assert_eq!(launch("OMPI_COMM_WORLD_SIZE=64 OMPI_COMM_WORLD_RANK=3"), Some((3, 64)));
        assert_eq!(
            launch("MPI_LOCALNRANKS=2 PMI_SIZE=4 PMI_RANK=0 SLURM_PTY_PORT=1"),
            Some((0, 4))
        );
        assert_eq!(launch("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=7"), Some((7, 8)));
    }

    #[test]
    fn ordinary_use_of_an_allocation_is_no_mistake() {
        for environment in [
            "SLURM_NTASKS=64 SLURM_PROCID=0",
            "SLURM_NTASKS=64 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0",
            "SLURM_STEP_NUM_TASKS=64 SLURM_PROCID=0 PMI_SIZE=64 PMI_RANK=0 SLURM_PTY_PORT=1",
            "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0",
            "SLURM_STEP_NUM_TASKS=64 SLURM_PROCID=5 TPCA_INDEPENDENT=1",
        ] {
            assert_eq!(launch(environment), None, "{environment}");
        }
    }
}

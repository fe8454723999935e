//! What a launcher, such as `mpirun` or `srun`, says of the processes that it started.

use std::{env, process};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// A launcher, and the variables by which it tells its processes who they are.
struct Launcher {
    name: &'static str,
    /// Set by this launcher alone.
    mark: &'static str,
    size: &'static str,
    rank: &'static str,
    /// The processes on this node.
    local_size: &'static str,
    /// The programs that start its processes.
    daemons: &'static [&'static str],
}

/// An `mpirun` may run inside a step of `srun`, so that comes last.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        name: "Open MPI's mpirun",
        mark: "OMPI_COMM_WORLD_SIZE",
        size: "OMPI_COMM_WORLD_SIZE",
        rank: "OMPI_COMM_WORLD_RANK",
        local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
        daemons: &["mpirun", "mpiexec", "orte", "prte"],
    },
    Launcher {
        name: "the mpirun of MPICH or Intel MPI",
        mark: "MPI_LOCALNRANKS",
        size: "PMI_SIZE",
        rank: "PMI_RANK",
        local_size: "MPI_LOCALNRANKS",
        daemons: &["hydra_"],
    },
    Launcher {
        name: "the mpiexec of Cray PALS",
        mark: "PALS_RANKID",
        size: "PMI_SIZE",
        rank: "PALS_RANKID",
        local_size: "PALS_LOCAL_SIZE",
        daemons: &["pals"],
    },
    // SLURM_NTASKS would not do: a batch script has it too.
    Launcher {
        name: "srun",
        mark: "SLURM_STEP_NUM_TASKS",
        size: "SLURM_STEP_NUM_TASKS",
        rank: "SLURM_PROCID",
        local_size: "SLURM_STEP_TASKS_PER_NODE",
        daemons: &["slurmstepd"],
    },
];

/// A launch of several processes. This is one of them, or was started by one.
#[derive(Debug, Clone, Copy)]
pub struct Launch {
    /// The launcher's name, for a message.
    pub launcher: &'static str,
    /// The number of its processes, or the least that there can be if it does not say.
    pub size: usize,
    /// The number of this one, from 0.
    pub rank: usize,
    /// The most of them that may be on this node.
    pub(crate) local_size: usize,
    daemons: &'static [&'static str],
}

impl Launch {
    /// The launch that this process belongs to, if it is one of several.
    pub fn of_this_process() -> Option<Self> {
        Self::described_by(|name| env::var(name).ok())
    }

    fn described_by(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let launcher = LAUNCHERS.iter().find(|launcher| variable(launcher.mark).is_some())?;
        // Slurm lists a count for each node, as `4(x2),3`.
        let number = |name| -> Option<usize> {
            let counts = variable(name)?;
            counts.split(',').filter_map(|count| count.split('(').next()?.parse().ok()).max()
        };
        let (rank, local_size) = (number(launcher.rank)?, number(launcher.local_size));
        let size = number(launcher.size).or(local_size).unwrap_or(1).max(rank + 1);
        // `srun -n 64 --pty bash` makes task 0 a shell, in which a command runs once. An `srun` that
        // is typed there inherits the port, but its commands are tasks themselves.
        let is_typed = launcher.name == "srun"
            && variable("SLURM_PTY_PORT").is_some()
            && rank == 0
            && number("SLURM_TASK_PID") != Some(process::id() as usize);
        let (local_size, daemons) = (local_size.unwrap_or(size), launcher.daemons);
        let launch = Self { launcher: launcher.name, size, rank, local_size, daemons };
        (size > 1 && !is_typed).then_some(launch)
    }

    /// Whether the launcher itself started this process, so that the others run the same program.
    pub fn is_direct(&self) -> bool {
        let parent_name = || {
            let mut system = System::new().ok()?;
            let mut look_up = |pid: Pid| {
                let nothing = ProcessRefreshKind::nothing().without_tasks();
                system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
                let process = system.process(pid)?;
                Some((process.parent(), process.name().to_string_lossy().into_owned()))
            };
            let parent = look_up(Pid::from_u32(process::id()))?.0?;
            Some(look_up(parent)?.1)
        };
        parent_name().is_some_and(|name| self.daemons.iter().any(|daemon| name.starts_with(daemon)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rank, the size and the local size.
    fn launch(environment: &str) -> Option<[usize; 3]> {
        let variable = |name: &str| {
            let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Launch::described_by(variable).map(|launch| [launch.rank, launch.size, launch.local_size])
    }

    #[test]
    fn each_launcher_is_noticed() {
        let in_a_shell = "SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=1 SLURM_PROCID";
        for (environment, expected) in [
            ("OMPI_COMM_WORLD_SIZE=64 OMPI_COMM_WORLD_RANK=3", [3, 64, 64]),
            ("MPI_LOCALNRANKS=2 PMI_SIZE=4 PMI_RANK=0 SLURM_PTY_PORT=1", [0, 4, 2]),
            ("PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=8 PALS_LOCAL_SIZE=4", [0, 8, 4]),
            ("PALS_RANKID=5 PALS_LOCAL_SIZE=4", [5, 6, 4]),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=7 SLURM_STEP_TASKS_PER_NODE=3(x2),2", [7, 8, 3]),
            (&format!("{in_a_shell}=7"), [7, 8, 8]),
            (&format!("{in_a_shell}=0 SLURM_TASK_PID={}", process::id()), [0, 8, 8]),
        ] {
            assert_eq!(launch(environment), Some(expected), "{environment}");
        }
    }

    #[test]
    fn ordinary_use_of_an_allocation_is_no_launch() {
        for environment in [
            "SLURM_NTASKS=64 SLURM_PROCID=0",
            "SLURM_NTASKS=64 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0",
            "SLURM_STEP_NUM_TASKS=64 SLURM_PROCID=0 PMI_SIZE=64 PMI_RANK=0 SLURM_PTY_PORT=1",
            "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0",
        ] {
            assert_eq!(launch(environment), None, "{environment}");
        }
    }
}

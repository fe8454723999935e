//! The `tpca-dist` binary: every command of `tpca`, across the ranks of an MPI job.

use std::{env, process::ExitCode, thread, time::Duration};

use mpirun_driver::{
    MpiRanks, abort_on_panic,
    mpi::{self, traits::Communicator},
};
use tpca::cli::{BAD_INPUT, Invocation};

/// An abort makes the launcher drop the output that it has not yet passed on.
const OUTPUT_DELAY: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    let Some(invocation) = Invocation::read("tpca-dist", env::args_os()) else {
        return ExitCode::SUCCESS;
    };
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .expect("nothing has initialised MPI before main");
    abort_on_panic();
    let world = universe.world();
    let status = invocation.run(&MpiRanks::new(&world));

    // Once MPICH's mpirun has passed on a signal it exits with 0, whatever the ranks return, and
    // a stopped run would pass for a finished one. It does keep the status of an abort.
    let under_mpich = env::var_os("MPI_LOCALNRANKS").is_some();
    if under_mpich && world.rank() == 0 && ![0, BAD_INPUT].contains(&status) {
        thread::sleep(OUTPUT_DELAY);
        world.abort(status.into());
    }
    ExitCode::from(status)
}

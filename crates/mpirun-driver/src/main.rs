//! The `tpca-dist` binary: every command of `tpca`, across the ranks of an MPI job.

use std::{env, process::ExitCode};

use mpirun_driver::{MpiRanks, abort_on_panic, mpi};

fn main() -> ExitCode {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .expect("nothing has initialised MPI before main");
    abort_on_panic();
    let ranks = MpiRanks::new(&universe.world());
    ExitCode::from(tpca::run("tpca-dist", env::args_os(), &ranks))
}

//! Refuses a launch of many lone copies of the program in the place of one job.

use std::{env, thread, time::Duration};

use jobs::{Error, Launch, Result};

/// Set by users who start independent runs from one launcher on purpose.
const INDEPENDENT: &str = "TPCA_INDEPENDENT";
/// Once the first copy has failed, Open MPI takes up to two seconds to end the others.
const FIRST_COPY_SPEAKS: Duration = Duration::from_secs(3);

/// Fails if a launcher started several processes, and yet this one is in a job of `ranks` = 1.
pub(crate) fn refuse_lone_copies(program: &str, ranks: usize) -> Result<()> {
    let is_unintended = |_: &Launch| ranks == 1 && env::var_os(INDEPENDENT).is_none();
    let Some(launch) = Launch::of_this_process().filter(is_unintended) else { return Ok(()) };
    let Launch { launcher, size, rank, .. } = launch;
    // Any copy may be the only one that runs this program, so each must speak in the end.
    if rank > 0 {
        thread::sleep(FIRST_COPY_SPEAKS);
    }
    let way_out = if program == "tpca" {
        "tpca does not use MPI: launch tpca-dist instead"
    } else {
        "the launcher does not belong to the MPI that it was built with: use that MPI's mpirun, or \
         the --mpi option of srun that suits it"
    };
    Err(Error::bad_input(format_args!(
        "{launcher} started {size} copies of {program} that would each do the whole job, because \
         {way_out}. If separate runs are what you want, as when the ranks of your own program call \
         {program}, set {INDEPENDENT}=1"
    )))
}

/// Whether a lower rank of the same launch gives the same help, so that this one need not.
pub(crate) fn another_copy_answers() -> bool {
    Launch::of_this_process().is_some_and(|launch| launch.rank > 0 && launch.is_direct())
}

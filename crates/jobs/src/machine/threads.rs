//! The threads of a job. One rank never uses rayon's global pool, whose size is fixed for good and
//! which a forked process lacks.

use std::error::Error as _;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// Does `work` on so many `threads`, as for questions to a result whose job has ended.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    with_pool(threads, |pool| pool.install(work))
}

/// Lends `work` a pool of so many `threads`, which nobody else uses meanwhile.
pub(crate) fn with_pool<T>(threads: usize, work: impl FnOnce(&ThreadPool) -> T) -> Result<T> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    Ok(work(&pool.map_err(|error| refusal(threads, &error))?))
}

/// Makes this thread one of so many `threads` in the global pool, as the one that calls MPI must be.
/// Only the first call counts.
pub(crate) fn join_global_pool(threads: usize) -> Result<()> {
    match ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global() {
        // An error with no cause says that it has joined before.
        Err(error) if error.source().is_some() => Err(refusal(threads, &error)),
        _ => Ok(()),
    }
}

fn refusal(threads: usize, error: &ThreadPoolBuildError) -> Error {
    let way_out = "ask for fewer with `threads`";
    Error::failure(format_args!("cannot start {threads} threads: {error}; {way_out}"))
}

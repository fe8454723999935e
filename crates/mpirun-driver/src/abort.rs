//! Ends the whole job when one rank panics.

use std::{
    io::{self, Write},
    panic,
    sync::Once,
    thread,
    time::Duration,
};

use mpi::topology::{Communicator, SimpleCommunicator};

/// The longest that launchers take to kill a job: Open MPI needs two seconds.
const KILL_TIME: Duration = Duration::from_secs(3);

/// From now on a panic on any thread prints one message and aborts every rank with status 1.
///
/// Without this, the rank that panicked waits in `MPI_Finalize` and the others in their next
/// collective call, for ever. MPI must be initialised.
pub fn abort_on_panic() {
    static FIRST_PANIC: Once = Once::new();
    let world = SimpleCommunicator::world();
    let (rank, size) = (world.rank(), world.size());
    panic::set_hook(Box::new(move |panic| {
        FIRST_PANIC.call_once(|| {
            // A bug often strikes all ranks at once. They take turns, so the first ends the rest.
            if rank > 0 {
                thread::sleep(KILL_TIME.mul_f64(1.0 + f64::from(rank) / f64::from(size)));
            }
            let cause = panic.payload_as_str().unwrap_or("no message");
            let place = panic.location().map_or_else(String::new, |place| format!(" at {place}"));
            let message = format!("error: rank {rank} panicked{place}, which is a bug: {cause}\n");
            let _ = io::stderr().write_all(message.as_bytes());
            SimpleCommunicator::world().abort(1)
        });
    }));
}

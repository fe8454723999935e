//! Cutting short the reading of a large tensor.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// Fails once `stop` has been raised.
pub(crate) fn check(stop: &AtomicBool) -> io::Result<()> {
    if stop.load(Ordering::Relaxed) { Err(io::Error::other("stopped on request")) } else { Ok(()) }
}

/// A stream that fails once its flag has been raised.
pub(crate) struct Stoppable<R>(pub R, pub Arc<AtomicBool>);

impl<R: Read> Read for Stoppable<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        check(&self.1).and_then(|()| self.0.read(out))
    }
}

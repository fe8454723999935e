//! Following long work from outside: its progress, its steps, and the chance to save or stop it.

use std::ops::ControlFlow;

use power_iter::Run;
use tensor_core::{Amendment, Data, Error};

use crate::Snapshot;

/// Follows a [`fit_from`](crate::fit_from) or an [`eig`](crate::eig). `()` observes nothing.
pub trait Observer {
    /// Called between passes over the tensor, on every rank. A `Break` ends the work with
    /// [`Error::Cancelled`]; all ranks must give the same answer.
    fn between_passes(&mut self, _: Pause<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Sees each run at each of its steps, with its number in the whole work. Eigenvalues are in the
    /// tensor's [`unit`](tensor_core::Info::unit).
    fn step(&mut self, _number: usize, _: &Run) {}
}

impl Observer for () {}

/// What the next pass is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Measuring the tensor, or what some spikes leave of it.
    Measuring,
    /// Finding starts from an unfolding.
    Unfolding,
    /// A step of the runs.
    Running,
    /// A step of the joint refinement.
    Refining,
}

/// The work, as it stands between two passes.
pub struct Pause<'a> {
    /// What comes next.
    pub phase: Phase,
    /// The number of spikes found so far.
    pub found: usize,
    data: &'a mut dyn Data,
    snapshot: &'a dyn Fn() -> Snapshot,
}

impl Pause<'_> {
    /// All that is needed to go on from here.
    pub fn snapshot(&self) -> Snapshot {
        (self.snapshot)()
    }

    /// Lets the observer make `passes` of its own, over the tensor as it was given.
    pub fn with_data<T>(&mut self, passes: impl FnOnce(&mut dyn Data) -> T) -> T {
        let amendment = self.data.amend(Amendment::default());
        let outcome = passes(self.data);
        self.data.amend(amendment);
        outcome
    }
}

/// Shows `observer` a [`Pause`], and fails if it cancels the work.
pub(crate) fn pause(
    observer: &mut dyn Observer,
    data: &mut dyn Data,
    (phase, found): (Phase, usize),
    snapshot: impl Fn() -> Snapshot,
) -> Result<(), Error> {
    let pause = Pause { phase, found, data, snapshot: &snapshot };
    observer.between_passes(pause).continue_value().ok_or(Error::Cancelled)
}

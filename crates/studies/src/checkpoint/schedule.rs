//! When to save, and when to stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tensor_core::Communicator;

/// What long work should do at a point where it could be saved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Go on.
    Continue,
    /// Save, then go on.
    Save,
    /// Save, then stop.
    Stop,
}

/// A timer and a request to stop, which ranks read together: clocks differ, and a signal may reach
/// only some of them.
#[derive(Debug, Clone)]
pub struct Schedule {
    interval: Duration,
    saved: Instant,
    stop: Arc<AtomicBool>,
}

impl Schedule {
    /// Saves once in each `interval`, and stops when `stop` is set, as by a signal handler.
    pub fn new(interval: Duration, stop: Arc<AtomicBool>) -> Self {
        Self { interval, saved: Instant::now(), stop }
    }

    /// Never saves and never stops.
    pub fn never() -> Self {
        Self::new(Duration::MAX, Arc::default())
    }

    pub(crate) fn interval(&self) -> Duration {
        self.interval
    }

    /// Whether this rank has been asked to stop. Others may not have been.
    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Collective: the most urgent action that any rank wants. It costs one small sum.
    pub fn decide(&mut self, ranks: &dyn Communicator) -> Action {
        let mut votes = [self.is_stopping(), self.saved.elapsed() >= self.interval].map(f64::from);
        ranks.sum(&mut votes);
        match votes.map(|count| count > 0.0) {
            [true, _] => Action::Stop,
            [_, true] => {
                self.saved = Instant::now();
                Action::Save
            }
            _ => Action::Continue,
        }
    }
}

#[cfg(test)]
mod tests {
    use tensor_core::Alone;

    use super::*;

    #[test]
    fn a_request_to_stop_outranks_the_timer() {
        assert_eq!(Schedule::never().decide(&Alone), Action::Continue);
        let stop = Arc::new(AtomicBool::new(false));
        let mut schedule = Schedule::new(Duration::ZERO, stop.clone());
        assert_eq!(schedule.decide(&Alone), Action::Save);
        stop.store(true, Ordering::Relaxed);
        assert_eq!(schedule.decide(&Alone), Action::Stop);
    }
}

//! When to save, and when to stop.

use std::time::{Duration, Instant};

use crate::frame::{context::Context, observer::Request};

/// A timer and the observer's request, which ranks read together: clocks differ, and a signal may
/// reach only some of them.
pub(crate) struct Schedule {
    interval: Duration,
    saved: Instant,
}

impl Schedule {
    /// Saves once in each `interval`.
    pub(crate) fn new(interval: Duration) -> Self {
        Self { interval, saved: Instant::now() }
    }

    /// Collective: the most urgent request of any rank. It costs one small sum.
    pub(crate) fn decide(&mut self, context: &Context) -> Request {
        let request = context.observer.request();
        let is_due = request == Request::Save || self.saved.elapsed() >= self.interval;
        let mut votes = [request == Request::Stop, is_due].map(f64::from);
        context.ranks.sum(&mut votes);
        match votes.map(|count| count > 0.0) {
            [true, _] => Request::Stop,
            [_, true] => {
                self.saved = Instant::now();
                Request::Save
            }
            _ => Request::Continue,
        }
    }
}

//! The thread that waits for a job, and speaks to its observer while the work cannot.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError::Timeout},
    },
    thread,
    time::{Duration, Instant},
};

use super::observer::{Observer, Request};
use crate::{error::Result, machine::threads};

/// How often the waiting thread wakes.
const POLL: Duration = Duration::from_millis(50);

/// The stage under way, if it is one that has no passes between which to ask the observer.
#[derive(Default)]
pub(super) struct Watched(Mutex<Option<Stage>>);

struct Stage {
    name: String,
    started: Instant,
    stop: Arc<AtomicBool>,
}

impl Watched {
    /// Does `work`. Meanwhile its seconds are counted, and a request to stop raises `stop`.
    pub(super) fn during<T>(
        &self,
        name: &str,
        stop: &Arc<AtomicBool>,
        work: impl FnOnce() -> T,
    ) -> T {
        *self.stage() =
            Some(Stage { name: name.into(), started: Instant::now(), stop: stop.clone() });
        let done = work();
        *self.stage() = None;
        done
    }

    /// Has so many `threads` do the `work`, while this one waits.
    pub(super) fn hand_over<T: Send>(
        &self,
        observer: &dyn Observer,
        threads: usize,
        work: impl FnOnce() -> T + Send,
    ) -> Result<T> {
        let ((working, ended), mut done) = (mpsc::channel(), None);
        threads::with_pool(threads, |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    let _working = working;
                    done = Some(work());
                });
                self.wait(observer, &ended);
            })
        })?;
        Ok(done.expect("a scope passes a panic on"))
    }

    /// Does the `work` on this thread, while another waits.
    pub(super) fn keep<T>(&self, observer: &dyn Observer, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel();
            scope.spawn(move || self.wait(observer, &ended));
            work()
        })
    }

    fn wait(&self, observer: &dyn Observer, ended: &Receiver<()>) {
        while ended.recv_timeout(POLL) == Err(Timeout) {
            observer.waiting();
            if let Some(Stage { name, started, stop }) = &*self.stage() {
                observer.progress(name, started.elapsed().as_secs(), 0);
                stop.store(observer.request() == Request::Stop, Ordering::Relaxed);
            }
        }
    }

    fn stage(&self) -> MutexGuard<'_, Option<Stage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

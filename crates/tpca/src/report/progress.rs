//! Progress and notes on stderr.

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use jobs::{Observer, Request};

use super::{
    error::{print_to_stderr, with_flags},
    text,
};

/// Work that ends sooner than this shows no progress.
const FIRST_LINE: Duration = Duration::from_secs(2);
/// How often a terminal's line is redrawn.
const REDRAW: Duration = Duration::from_millis(200);
/// A log gets a line each time the run's age has grown by half, and at least this often.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
/// Returns to the start of a terminal's line and clears it.
const ERASE: &str = "\r\x1b[K";

/// Tells how far long work has come: in one line on a terminal, and in plain lines in a log.
pub struct Progress {
    /// Raised by a signal.
    stop: Arc<AtomicBool>,
    shown: bool,
    terminal: bool,
    print: Box<dyn Fn(&str) + Send + Sync>,
    started: Instant,
    state: Mutex<State>,
}

struct State {
    stage: Stage,
    next_line: Duration,
    /// Whether the terminal's last line is ours to erase.
    drawn: bool,
}

/// The first report of a stage. Rates are taken from there, so resumed work does not inflate them.
#[derive(Default)]
struct Stage {
    label: String,
    began: Duration,
    done: u64,
}

impl Progress {
    pub(crate) fn new(shown: bool, stop: Arc<AtomicBool>) -> Self {
        let mut progress = Self::through(print_to_stderr, io::stderr().is_terminal());
        (progress.shown, progress.stop) = (shown, stop);
        progress
    }

    /// One that gives its text to `print`, which is a `terminal` or a log, and never asks to stop.
    pub fn through(print: impl Fn(&str) + Send + Sync + 'static, terminal: bool) -> Self {
        let state = State { stage: Stage::default(), next_line: FIRST_LINE, drawn: false };
        let (print, started, state) = (Box::new(print), Instant::now(), Mutex::new(state));
        Self { stop: Arc::default(), shown: true, terminal, print, started, state }
    }

    /// Takes the line off the terminal.
    pub fn clear(&self) {
        if std::mem::take(&mut self.state().drawn) {
            (self.print)(ERASE);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Progress {
    fn progress(&self, label: &str, done: u64, total: u64) {
        if !self.shown {
            return;
        }
        let mut state = self.state();
        let now = self.started.elapsed();
        if state.stage.label != label || done < state.stage.done {
            state.stage = Stage { label: label.to_owned(), began: now, done };
        }
        if now < state.next_line {
            return;
        }
        let line = state.stage.line(done, total, now);
        if self.terminal {
            (self.print)(&format!("{ERASE}{line}"));
            (state.next_line, state.drawn) = (now + REDRAW, true);
        } else {
            (self.print)(&format!("[{}] {line}\n", text::seconds(now.as_secs_f64())));
            state.next_line = now + (now / 2).clamp(FIRST_LINE, LONGEST_SILENCE);
        }
    }

    fn note(&self, note: &str) {
        if self.shown {
            self.clear();
            (self.print)(&format!("note: {}\n", with_flags(note)));
        }
    }

    fn request(&self) -> Request {
        if self.stop.load(Ordering::Relaxed) { Request::Stop } else { Request::Continue }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Stage {
    fn line(&self, done: u64, total: u64, now: Duration) -> String {
        if total == 0 {
            return format!("{}: {}", self.label, text::count(done));
        }
        let mut line = format!("{}: {}%", self.label, (100.0 * done as f64 / total as f64).floor());
        if self.done < done && done < total {
            let left = (total - done) as f64 / (done - self.done) as f64;
            let left = text::seconds(left * (now - self.began).as_secs_f64());
            line += &format!(", about {left} left");
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_comes_from_the_work_of_this_run() {
        let resumed = Stage { label: "Trials".to_owned(), began: Duration::from_secs(1), done: 50 };
        let now = Duration::from_secs(11);
        assert_eq!(resumed.line(60, 100, now), "Trials: 60%, about 40 s left");
        assert_eq!(resumed.line(50, 100, now), "Trials: 50%");
        assert_eq!(resumed.line(1234, 0, now), "Trials: 1,234");
    }
}

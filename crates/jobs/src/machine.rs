//! What a process learns from its surroundings: who launched it, and what it may use.

mod launcher;
mod share;
pub(crate) mod system;
pub(crate) mod threads;

pub(crate) use self::share::Share;
pub use self::{launcher::Launch, system::catch_stop_signals, threads::on_threads};

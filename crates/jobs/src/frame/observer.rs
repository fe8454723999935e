//! How a caller follows a job, and has it saved or stopped.

/// What a job should do at its next chance: between two passes over a tensor, or two trials.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Go on.
    Continue,
    /// Write a checkpoint if there is a folder for one, and go on.
    Save,
    /// The same, but end with [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    Stop,
}

/// Follows a job. It is called often, from any of the job's threads, and on every rank.
pub trait Observer: Sync {
    /// `done` of `total` units of a stage are done. A `total` of 0 is unknown.
    fn progress(&self, _stage: &str, _done: u64, _total: u64) {}

    /// Something that the user should know. It names settings in backticks, as errors do.
    fn note(&self, _note: &str) {}

    /// Called some twenty times a second. In a job of one rank that is on the thread that began it,
    /// which only waits, and so may serve what is bound to that thread.
    fn waiting(&self) {}

    /// What the job should do. All ranks follow the most urgent request of any. An observer that
    /// has asked for a stop must go on asking.
    fn request(&self) -> Request {
        Request::Continue
    }
}

/// Nobody watches.
impl Observer for () {}

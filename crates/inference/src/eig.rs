//! The bare iteration from many starts, and the limits that it reaches.

use power_iter::{
    Ascent, Iteration, Limit, Run, Settings, Shift, distinct_limits, trace_start, unfolding_start,
};
use tensor_core::{Data, Error, Spikes, Vectors};

use crate::{Observer, Phase, Snapshot, observer::pause, options::check_starts};

/// Where the runs of an [`eig`] begin.
#[derive(Debug, Clone, PartialEq)]
pub enum EigStart {
    /// At these vectors.
    Given(Vectors),
    /// The same, but the first is only the guess from which an unfolding finds a better one.
    Unfolding(Vectors),
    /// Likewise, from the trace.
    Trace(Vectors),
}

/// What an [`eig`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Eigenpairs {
    /// The runs, in the order of their starts.
    pub runs: Vec<Run>,
    /// Their distinct limits, by falling |λ|.
    pub limits: Vec<Limit>,
}

/// Collective: runs from each `start`, or on from `snapshot`, to the limits of `data`. Under any shift
/// the runs are those of an [`Ascent`], and `data` must be symmetric.
pub fn eig(
    data: &mut dyn Data,
    settings: Settings,
    start: &EigStart,
    snapshot: Snapshot,
    observer: &mut dyn Observer,
) -> Result<Eigenpairs, Error> {
    let (EigStart::Given(starts) | EigStart::Unfolding(starts) | EigStart::Trace(starts)) = start;
    let info = data.info();
    check_starts(starts, info.shape.n())?;
    snapshot.check(info.shape)?;

    let mut live = snapshot.live;
    if live.is_empty() {
        let mut starts = starts.clone();
        let before_pass =
            |data: &mut dyn Data| pause(observer, data, (Phase::Unfolding, 0), Snapshot::default);
        let (guess, none) = (&starts[0], Spikes::none(starts.dim()));
        let first = match start {
            EigStart::Given(_) => guess.to_vec(),
            EigStart::Unfolding(_) => unfolding_start(data, guess, before_pass)?,
            EigStart::Trace(_) => trace_start(data, &none, guess, before_pass)?,
        };
        starts[0].copy_from_slice(&first);
        live = starts.iter().map(Run::new).collect();
    }

    let at = |live| Snapshot { live, ..Snapshot::default() };
    let (mut runs, mut limits);
    if settings.shift == Shift::None {
        let mut iteration = Iteration::resume(settings, live);
        while !iteration.is_finished() {
            pause(observer, data, (Phase::Running, 0), || at(iteration.runs().to_vec()))?;
            iteration.step(data, |number, run| {
                observer.step(number, run);
                true
            })?;
        }
        runs = iteration.runs().to_vec();
        limits = distinct_limits(data.order(), &runs);
    } else {
        (runs, limits) = Ascent::new(settings, live).finish(|ascent| {
            pause(observer, data, (Phase::Running, 0), || at(ascent.saved()))?;
            ascent.step(data, info.precision, |number, run| observer.step(number, run))
        })?;
    }
    runs.iter_mut().for_each(|run| run.eigenvalue *= info.unit);
    limits.iter_mut().for_each(|limit| limit.eigenvalue *= info.unit);
    Ok(Eigenpairs { runs, limits })
}

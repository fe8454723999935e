//! The checkpoints of fits and of `eig` that release 0.1 wrote, as snapshots.
//!
//! They are bincode images of that release's solver, so they name no fields. The types below are
//! frozen copies of its own: never change their order. Parts that a snapshot has no use for are
//! tuples, and are read only to get past them.

use inference::{Digging, Pending, Snapshot, Standing, Term};
use power_iter::{Heading, Run, Stop};
use serde::{Deserialize, Serialize};
use tensor_core::{Spikes, Vectors};

/// The state in a checkpoint. `W` is a [`Search`] for the kind `fit`, an [`Iteration`] for `eig`, and
/// a [`FromUnfolding`] for `run from an unfolding`.
#[derive(Deserialize)]
pub(super) struct State<W> {
    fingerprint: Vec<f64>,
    work: W,
    _planted: OldVectors,
    _traces_every_step: bool,
    trace: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    run: usize,
    step: usize,
    eigenvalue: f64,
    residual: f64,
    overlaps: Vec<f64>,
}

/// The same under the names of format 2.
#[derive(Serialize)]
pub(super) struct Upgraded {
    fingerprint: Vec<f64>,
    pub snapshot: Snapshot,
    steps: Vec<Step>,
}

impl<W: Into<Snapshot>> State<W> {
    pub(super) fn upgraded(self) -> Upgraded {
        Upgraded { fingerprint: self.fingerprint, snapshot: self.work.into(), steps: self.trace }
    }
}

/// The number of a variant that holds nothing.
type Variant = u32;
/// The length of each, and all entries.
type OldVectors = (usize, Vec<f64>);
/// The strengths, the vectors, and whether cells are missing.
type OldSpikes = (Vec<f64>, OldVectors, bool);
/// The most steps, the tolerance, the resolution and the shift.
type Settings = (usize, f64, f64, Variant);
/// The excess, the threshold and the bulk.
type Spectrum = (f64, f64, Option<f64>);
/// The basis, how much of it is avoided, and the two diagonals.
type Lanczos = (OldVectors, usize, Vec<f64>, Vec<f64>);
/// Its process, the Gram matrix's diagonal, the edge, and whether it has finished.
type Unfolding = (Lanczos, Option<Vec<f64>>, f64, bool);
/// The guess, and the unfolding from it.
type UnfoldingStart = (Vec<f64>, Option<Unfolding>);
/// The direction, whether it is monotone, the base with its height and gradient, and the stiffness.
type Climb = (Option<f64>, bool, Vec<f64>, f64, Vec<f64>, f64);
/// n, k, the structure, the symmetry, the known variance, the free entries and the unit energy.
type NoiseModel = (usize, usize, (bool, usize), f64, Option<f64>, f64, f64);

#[derive(Deserialize)]
pub(super) struct Search {
    _options: Options,
    _noise: NoiseModel,
    _precision: Variant,
    _unit: f64,
    found: Terms,
    runs: Vec<OldRun>,
    _unfolded: Option<Spectrum>,
    confirmed: Option<(Terms, Option<Spectrum>)>,
    _mirrors: (Vec<usize>, Vec<f64>, Vec<f64>),
    _energy: f64,
    stage: Stage,
}

#[derive(Deserialize)]
struct Options {
    _rank: Option<usize>,
    _max_rank: usize,
    _start: Start,
    _starts: usize,
    _max_iterations: usize,
    _patience: Option<usize>,
    _tolerance: Option<f64>,
    _shift: bool,
    _independent: bool,
    _noise_sd: Option<f64>,
    _intervals: Variant,
    _seed: u64,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "given starts are read only to get past them")]
enum Start {
    Unfolding,
    Random,
    Given(OldVectors),
}

#[derive(Deserialize)]
#[expect(
    dead_code,
    reason = "an unfolding is made again, and so is the last round of a search that ended"
)]
enum Stage {
    Surveying,
    Unfolding(Unfolding),
    Running(Iteration),
    Refining(Terms, Box<Refinement>),
    Judging(Terms),
    Done(Variant),
}

#[derive(Deserialize)]
struct Terms {
    spikes: OldSpikes,
    iterations: Vec<usize>,
    errors: Vec<f64>,
    _method: Method,
    _provisional: bool,
    _residual: (OldVectors, Vec<f64>, Vec<f64>, f64),
}

#[derive(Deserialize)]
enum Method {
    Single,
    Joint,
    Greedy,
}

#[derive(Deserialize)]
struct Refinement {
    _settings: Settings,
    spikes: OldSpikes,
    _residuals: Vec<f64>,
    _accepted: Option<(OldSpikes, OldVectors, f64, OldVectors, f64)>,
    _damping: f64,
    iterations: usize,
    _stop: Option<Variant>,
}

#[derive(Deserialize)]
pub(super) struct Iteration {
    _settings: Settings,
    runs: Vec<OldRun>,
    _vectors: OldVectors,
    _images: OldVectors,
}

#[derive(Deserialize)]
pub(super) struct FromUnfolding {
    _search: Option<(UnfoldingStart, Settings, OldVectors)>,
    /// It has no runs until the search has ended.
    iteration: Iteration,
}

#[derive(Deserialize)]
struct OldRun {
    vector: Vec<f64>,
    eigenvalue: f64,
    residual: f64,
    iterations: usize,
    stop: Option<OldStop>,
    climb: Option<Climb>,
}

#[derive(Deserialize)]
enum OldStop {
    Converged,
    MaxIter,
    Breakdown,
    Abandoned,
}

impl From<Search> for Snapshot {
    fn from(Search { found, runs, confirmed, stage, .. }: Search) -> Self {
        // That release's test was another, so its spikes face today's as soon as they are measured.
        let mut snapshot =
            Self { terms: found.into(), runs: upgrade_runs(runs), ..Self::default() };
        snapshot.course.digging = if confirmed.is_some() { Digging::Yes } else { Digging::No };
        let offer =
            |terms: Terms, refined| Pending { terms: terms.into(), is_offer: true, refined };
        match stage {
            Stage::Running(iteration) => snapshot.live = upgrade_runs(iteration.runs),
            Stage::Refining(terms, refinement) => {
                let refined = (upgrade_spikes(refinement.spikes), refinement.iterations);
                snapshot.pending = Some(offer(terms, Some(refined)));
            }
            Stage::Judging(terms) => snapshot.pending = Some(offer(terms, None)),
            Stage::Surveying | Stage::Unfolding(_) | Stage::Done(_) => {}
        }
        snapshot
    }
}

impl From<Iteration> for Snapshot {
    fn from(iteration: Iteration) -> Self {
        Self { live: upgrade_runs(iteration.runs), ..Self::default() }
    }
}

impl From<FromUnfolding> for Snapshot {
    fn from(work: FromUnfolding) -> Self {
        work.iteration.into()
    }
}

impl From<Terms> for Vec<Term> {
    fn from(Terms { spikes, iterations, errors, .. }: Terms) -> Self {
        let term = |(((strength, u), iterations), error): (((f64, &[f64]), usize), f64)| Term {
            strength,
            vector: u.to_vec(),
            iterations,
            error,
            standing: Standing::New,
            ..Term::default()
        };
        upgrade_spikes(spikes).iter().zip(iterations).zip(errors).map(term).collect()
    }
}

fn upgrade_spikes((strengths, (n, entries), _): OldSpikes) -> Spikes {
    Spikes { strengths, vectors: Vectors::from_flat(n, entries) }
}

fn upgrade_runs(runs: Vec<OldRun>) -> Vec<Run> {
    let upgrade = |OldRun { vector, eigenvalue, residual, iterations, stop, climb }| {
        let stop = stop.map(|stop| match stop {
            OldStop::Converged => Stop::Converged,
            OldStop::MaxIter => Stop::MaxIter,
            OldStop::Breakdown => Stop::Breakdown,
            OldStop::Abandoned => Stop::Abandoned,
        });
        let heading = climb.and_then(|(direction, ..)| direction).map(Heading::of);
        Run { vector, eigenvalue, residual, iterations, stop, heading }
    };
    runs.into_iter().map(upgrade).collect()
}

#[cfg(test)]
mod tests {
    use inference::{fit, fit_from};
    use spiked_model::{Key, Noise, Planted, random_spikes};
    use tensor_core::{Alone, Shape, Storage, Tensor};

    use super::{super::decode, Search};

    #[test]
    fn a_search_goes_on_from_each_of_its_stages() {
        let (shape, key) = (Shape::new(6, 3).unwrap(), Key::new(1));
        let model =
            Planted::new(shape, vec![30.0, 20.0], random_spikes(6, 2, key), Noise::Iid, key);
        let mut tensor = Tensor::load(model.unwrap(), &Storage::default(), &Alone).unwrap();
        let options = inference::Options::default();
        let fresh = fit(&mut tensor, options.clone()).unwrap();
        let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/release-0.1/stages");
        // After the 16 bytes that mark a checkpoint and the 4 of its format.
        let body = &std::fs::read(stored).unwrap()[20..];
        let (_, _, searches): (&str, &str, Vec<Search>) = decode(body).unwrap().0;
        assert_eq!(searches.len(), 6);
        for search in searches {
            let found = fit_from(&mut tensor, &options, search.into(), &mut ()).unwrap().components;
            assert!((found[1].eigenvalue - fresh.components[1].eigenvalue).abs() < 1e-6);
        }
    }
}

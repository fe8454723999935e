//! What long work has achieved, apart from how it got there.

use power_iter::Run;
use serde::{Deserialize, Serialize};
use tensor_core::{Error, LONG, Shape, Spikes, is_long};

use crate::{Frame, options::require};

/// Where a fit or an [`eig`](crate::eig) stands. The default is the beginning.
///
/// It holds spikes and iterates, in the tensor's [`unit`](tensor_core::Info::unit), and nothing that
/// can be measured again. Work that goes on from it, with the same tensor and options on any ranks,
/// measures the noise anew and may repeat one unfolding or review. It ends at the same answer to the
/// tolerance; plain steps go through the same iterates.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// How the tensor is seen. All vectors but those of `runs` are in this frame.
    pub frame: Frame,
    /// The terms of the fit so far.
    pub terms: Vec<Term>,
    /// Those that are being refined and tested, to take their place.
    pub pending: Option<Pending>,
    /// The runs of the rounds that have ended. Not all keep a vector that is [long](is_long).
    pub runs: Vec<Run>,
    /// How many of those the last round made; `None` for as many as the options allow.
    pub last_round: Option<usize>,
    /// The runs of the round under way, each at the iterate that it goes on from.
    pub live: Vec<Run>,
    /// What has been tried.
    pub course: Course,
}

/// One term β u^⊗k of a fit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Term {
    /// β.
    pub strength: f64,
    /// The unit vector u.
    pub vector: Vec<f64>,
    /// The steps of the run that found it.
    pub iterations: usize,
    /// How far it is from a limit, relative to its strength.
    pub error: f64,
    /// How it has fared in the test.
    pub standing: Standing,
    /// Whether it stays where its run ended, since a joint refinement did not settle it.
    pub held: bool,
    /// Whether it was refined on the symmetrised tensor.
    pub symmetrised: bool,
}

/// How a term has fared in the test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has just been proposed.
    New,
    /// It has not passed, but is kept so that the search can see past it.
    #[default]
    Tentative,
    /// It has passed.
    Confirmed {
        /// The floor that it faced then, over its own height.
        floor: f64,
    },
}

/// Terms that have yet to be refined and tested.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    /// As they were before their refinement, which is what is left of those that do not settle.
    pub terms: Vec<Term>,
    /// Whether they take the place of the present terms only if they improve on them.
    pub is_offer: bool,
    /// Where the refinement has moved those that are not held, and in how many steps.
    pub refined: Option<(Spikes, usize)>,
}

/// What a search has tried.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    /// Whether a review comes before the next round.
    pub review_is_due: bool,
    /// Whether terms that fail the test are kept for now.
    pub digging: Digging,
    /// The highest that the weakest term has stood meanwhile, in floors.
    pub best_height: f64,
    /// The rounds that have not raised that.
    pub setbacks: usize,
    /// Whether the present terms have been offered a split.
    pub split_was_tried: bool,
    /// The most terms that have been confirmed at once. A new record allows all to be tried again.
    pub most_confirmed: usize,
    /// The changes of frame since that record.
    pub framings: usize,
    /// Whether the rest has proved not to be noise, so that it is not equalised.
    pub as_it_stands: bool,
    /// Whether its largest cells have proved to be the rare events of a skewed noise.
    pub has_rare_events: bool,
    /// How far the terms are refined.
    pub polish: Polish,
}

/// How far the terms are refined. Where the tolerance would rival the noise, they go down to rounding.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Polish {
    /// To the tolerance.
    #[default]
    None,
    /// To the rounding of the storage.
    InStorage,
    /// To that of `f64`, though the storage is `f32`, since its cells resolve the noise.
    InF64,
}

/// Whether a search goes on past terms that fail the test, in case they hide each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Digging {
    /// Not now.
    #[default]
    No,
    /// It does.
    Yes,
    /// It has, until no further limit was high enough.
    Exhausted,
    /// It has, until there was no room for more terms.
    OutOfRoom,
}

impl Term {
    /// Whether it has passed the test.
    pub fn is_confirmed(&self) -> bool {
        matches!(self.standing, Standing::Confirmed { .. })
    }

    /// The term at which `run` ended.
    pub(crate) fn of(run: &Run) -> Self {
        Self {
            strength: run.eigenvalue,
            vector: run.vector.clone(),
            iterations: run.iterations,
            error: run.residual,
            standing: Standing::New,
            ..Self::default()
        }
    }
}

/// The sum of some `terms` in `n` dimensions.
pub(crate) fn spikes_of<'t>(n: usize, terms: impl IntoIterator<Item = &'t Term>) -> Spikes {
    let mut spikes = Spikes::none(n);
    terms.into_iter().for_each(|term| spikes.push(term.strength, &term.vector));
    spikes
}

impl Snapshot {
    /// Adds the `runs` of a round. Where vectors are long, only as many of the earlier runs keep theirs:
    /// the strongest limits.
    pub(crate) fn add_round(&mut self, runs: Vec<Run>) {
        let mut long: Vec<_> = self.runs.iter_mut().filter(|run| is_long(&run.vector)).collect();
        long.sort_by(|a, b| {
            b.converged()
                .cmp(&a.converged())
                .then(b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()))
        });
        long.into_iter().skip(runs.len()).for_each(|run| run.vector = Vec::new());
        self.last_round = Some(runs.len());
        self.runs.extend(runs);
    }

    /// Fails unless it could have been taken of a tensor of this `shape`.
    pub(crate) fn check(&self, shape: Shape) -> Result<(), Error> {
        let n = shape.n();
        let is_whole = |Pending { terms, refined, .. }: &Pending| {
            let moving = terms.iter().filter(|term| !term.held).count();
            refined.iter().all(|(spikes, _)| {
                (spikes.count(), spikes.vectors.dim(), spikes.vectors.as_flat().len())
                    == (moving, n, moving * n)
            })
        };
        let mut terms =
            self.terms.iter().chain(self.pending.iter().flat_map(|pending| &pending.terms));
        let holds = terms.all(|term| term.vector.len() == n)
            && self.pending.iter().all(is_whole)
            && self
                .runs
                .iter()
                .all(|run| run.vector.len() == n || n > LONG && run.vector.is_empty())
            && self.live.iter().all(|run| run.vector.len() == n)
            && self.frame.suits(shape);
        require(holds, "snapshot", "be one that was taken of this tensor")
    }
}

//! All that a search has found and does not claim: candidates, and wild cells.

use itertools::Itertools;
use power_iter::{Deflated, Iteration, Run, choose_sign};
use tensor_core::{Error, Operator, Vectors, dot};

use super::{Observed, Search, Stopped, round::related};
use crate::{Component, Doubt, NoiseMoments, Phase, Start, Term};

/// A term that is not claimed as a spike.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// λ = X[u^k], with the terms that were known before it taken out of X.
    pub eigenvalue: f64,
    /// The unit vector u, signed by [`power_iter::choose_sign`].
    pub vector: Vec<f64>,
    /// The |λ| that it would have to exceed.
    pub floor: f64,
    /// Why it is no component.
    pub reason: Doubt,
}

/// A cell that was set aside as wild.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outlier {
    /// Its indices. No pass tells apart the orderings of those after the first, or of any in a
    /// symmetric tensor, so they are in rising order.
    pub index: Vec<usize>,
    /// The mean of the cells at those orderings.
    pub value: f64,
}

/// The candidates so far, and the components that they must differ from.
struct List<'a> {
    order: usize,
    components: &'a [Component],
    candidates: Vec<Candidate>,
}

impl List<'_> {
    fn count(&self) -> usize {
        self.components.len() + self.candidates.len()
    }

    fn has(&self, u: &[f64]) -> bool {
        let components = self.components.iter().map(|listed| &listed.vector);
        components.chain(self.candidates.iter().map(|listed| &listed.vector)).any(|v| is_same(u, v))
    }

    fn add(&mut self, mut eigenvalue: f64, vector: &[f64], floor: f64, reason: Doubt) {
        let mut vector = vector.to_vec();
        choose_sign(self.order, &mut eigenvalue, &mut vector);
        self.candidates.push(Candidate { eigenvalue, vector, floor, reason });
    }
}

/// Whether most of each unit vector lies along the other.
fn is_same(a: &[f64], b: &[f64]) -> bool {
    dot(a, b).powi(2) > 0.5
}

impl Search<'_> {
    pub(super) fn outliers(&self) -> Vec<Outlier> {
        let cells = self
            .state
            .frame
            .set_aside
            .iter()
            .filter(|cell| !self.model.structure.symmetric || cell.index.is_sorted());
        let outliers = cells
            .map(|cell| Outlier { index: cell.index.clone(), value: self.info.unit * cell.value });
        outliers.sorted_by(|a, b| b.value.abs().total_cmp(&a.value.abs())).collect()
    }

    /// The candidates beside these `components`. The data must show the tensor without scales, where
    /// the search's terms are `terms` and the pooled floor is `floor`.
    pub(super) fn candidates(
        &self,
        on: &mut Observed,
        (components, beyond_rank): (&[Component], Vec<Component>),
        terms: &[Term],
        (floor, stopped): (f64, Stopped),
    ) -> Result<Vec<Candidate>, Error> {
        let (unit, judgement) = (self.unit(), self.judgement());
        let mut list = List { order: self.order(), components, candidates: Vec::new() };
        for Component { eigenvalue, vector, floor, .. } in beyond_rank {
            list.add(eigenvalue, &vector, floor, Doubt::NoRoom);
        }
        for (number, term) in terms.iter().enumerate().filter(|(_, term)| !term.is_confirmed()) {
            let own = unit * term.strength.abs() * judgement.floors(number)[1];
            list.add(unit * term.strength, &term.vector, own, Doubt::FewCells);
        }
        let mut terms = terms.to_vec();
        self.add_limits(on, &mut list, &mut terms, (floor, stopped))?;

        // A spike on one coordinate is one cell.
        let on_diagonal = self.outliers().into_iter().filter(|cell| cell.index.iter().all_equal());
        for Outlier { index, value } in on_diagonal.take(self.options.max_rank) {
            let axis = (0..self.n()).map(|i| f64::from(i == index[0])).collect_vec();
            if value.abs() > unit * floor && !list.has(&axis) {
                list.add(value, &axis, self.floor_of_cell(value), Doubt::WildCells);
            }
        }
        self.fill_rank(on, &mut list, terms, floor)?;
        list.candidates.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
        Ok(list.candidates)
    }

    /// The floor of a term that is all one cell of this `value`, left in.
    fn floor_of_cell(&self, value: f64) -> f64 {
        let noise = NoiseMoments::uniform(1.0, self.noise.coherence().recip(), false);
        value.abs() * self.noise.floor(noise, 0)
    }

    /// Lists the ends of all runs that stand above the `floor` even in what `terms` leave, and adds them
    /// to those.
    fn add_limits(
        &self,
        on: &mut Observed,
        list: &mut List,
        terms: &mut Vec<Term>,
        (floor, stopped): (f64, Stopped),
    ) -> Result<(), Error> {
        let level = self.unit() / self.info.unit;
        let by_merit = |a: &&Run, b: &&Run| {
            b.converged()
                .cmp(&a.converged())
                .then(b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()))
        };
        let mut runs: Vec<&Run> = Vec::new();
        for run in self
            .state
            .runs
            .iter()
            .filter(|run| run.eigenvalue.abs() > level * floor && !run.vector.is_empty())
            .sorted_by(by_merit)
        {
            if !list.has(&run.vector)
                && !runs.iter().any(|other| is_same(&other.vector, &run.vector))
            {
                runs.push(run);
            }
        }
        let count = terms.len();
        runs.chunks(self.measured_at_once())
            .try_for_each(|runs| self.add_runs(on, list, (terms, count), runs, (floor, stopped)))
    }

    /// The same for some distinct `runs`, in what the first `count` of the terms leave.
    fn add_runs(
        &self,
        on: &mut Observed,
        list: &mut List,
        (terms, count): (&mut Vec<Term>, usize),
        runs: &[&Run],
        (floor, stopped): (f64, Stopped),
    ) -> Result<(), Error> {
        let (unit, level) = (self.unit(), self.unit() / self.info.unit);
        let (vectors, mut images) =
            (Vectors::from_rows(self.n(), runs.iter().map(|run| &run.vector)), Vectors::default());
        self.pause(on.observer, on.data, Phase::Measuring)?;
        Deflated {
            operator: &mut self.stepping(on.data, false),
            spikes: &self.spikes(&terms[..count]),
            missing: self.model.missing,
        }
        .apply(&vectors, &mut images)?;
        let wild = |u: &[f64]| {
            let cells = self.state.frame.set_aside.iter();
            cells
                .map(|cell| cell.cells() * (cell.value - cell.filled) * cell.product(u))
                .sum::<f64>()
        };
        let heights = runs
            .iter()
            .zip(images.iter())
            .map(|(&run, image)| (run, dot(&run.vector, image), wild(&run.vector) / level));
        let high = heights.filter(|(_, left, wild)| (left + wild).abs() > floor).collect_vec();
        if high.is_empty() {
            return Ok(());
        }
        // With no strength, they are measured but left in.
        let probes = terms[..count]
            .iter()
            .cloned()
            .chain(high.iter().map(|(run, ..)| Term { strength: 0.0, ..Term::of(run) }));
        let residual = self.measure(on, &probes.collect_vec())?;

        for (place, (run, left, wild)) in high.into_iter().enumerate() {
            let (u, eigenvalue) = (&run.vector, self.info.unit * run.eigenvalue);
            let mut variances =
                residual.variances.iter().nth(count + place).unwrap_or_default().to_vec();
            self.noise.separate_echo(&mut variances, u);
            let own = floor.max(self.noise.floor(NoiseMoments::of(&variances, u, 0.0), count));
            let reason = match stopped {
                _ if wild.abs() > left.abs() => Doubt::WildCells,
                Stopped::Rank | Stopped::MaxRank if self.room() == 0 && left.abs() > own => {
                    Doubt::NoRoom
                }
                _ if left.abs() <= own => Doubt::FewCells,
                _ if !run.converged() => Doubt::Unconverged,
                _ => Doubt::NotKept,
            };
            let own = if reason == Doubt::WildCells {
                self.floor_of_cell(eigenvalue)
            } else {
                unit * own
            };
            // A run that wandered over wild cells has found nothing that they do not say.
            if run.converged() || reason != Doubt::WildCells {
                list.add(eigenvalue, u, own, reason);
                terms.push(Term { strength: left, held: true, ..Term::of(run) });
            }
        }
        Ok(())
    }

    /// Lists the best further terms beside `terms`, until there are as many as the rank asks for.
    fn fill_rank(
        &self,
        on: &mut Observed,
        list: &mut List,
        mut terms: Vec<Term>,
        floor: f64,
    ) -> Result<(), Error> {
        let (rank, least) = (self.options.rank.unwrap_or(0), self.numerical_floor(&terms));
        while list.count() < rank {
            let mut runs = match self.options.checks_the_model() {
                true => self.further_runs(on, &terms)?,
                false => self.state.runs.clone(),
            };
            runs.retain(|run| !run.vector.is_empty());
            let any_converged = runs.iter().any(Run::converged);
            runs.retain(|run| run.eigenvalue.abs() > least && run.converged() == any_converged);
            runs.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
            let before = terms.len();
            for run in runs {
                let is_new = !terms[before..].iter().any(|term| related(&term.vector, &run.vector));
                // Without further runs, those of the search include the ones that are listed.
                if is_new
                    && list.count() < rank
                    && (self.options.checks_the_model() || !list.has(&run.vector))
                {
                    let reason = match run.converged() {
                        _ if run.eigenvalue.abs() <= floor => Doubt::BelowFloor,
                        true => Doubt::NotKept,
                        false => Doubt::Unconverged,
                    };
                    list.add(
                        self.unit() * run.eigenvalue,
                        &run.vector,
                        self.unit() * floor,
                        reason,
                    );
                    terms.push(Term { held: true, ..Term::of(&run) });
                }
            }
            if terms.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// The ends of a round of runs on what `terms` leave, however low they are.
    fn further_runs(&self, on: &mut Observed, terms: &[Term]) -> Result<Vec<Run>, Error> {
        let starts = match &self.options.start {
            Start::Given(starts) => starts.clone(),
            Start::Random => self.with_random_starts(&[], terms.len()),
            Start::Trace => self.with_random_starts(&[self.trace_beside(on, terms)?], terms.len()),
            Start::Unfolding => {
                let residual = self.measure(on, terms)?;
                let from_data =
                    self.unfold_beside(on, terms, &residual)?.starts(self.options.starts);
                self.with_random_starts(&from_data, terms.len())
            }
        };
        let mut iteration = Iteration::new(self.settings(terms), &starts);
        let (spikes, missing) = (&self.spikes(terms), self.model.missing);
        while !iteration.is_finished() {
            self.pause(on.observer, on.data, Phase::Running)?;
            iteration.step(
                &mut Deflated { operator: &mut self.stepping(on.data, false), spikes, missing },
                |_, run| self.may_go_on(run, |_| true, &[]),
            )?;
        }
        Ok(iteration.runs().to_vec())
    }
}

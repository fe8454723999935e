//! A tensor that is split over ranks: each pass is a serial kernel, and then one sum.

mod communicator;

use std::time::Instant;

use serde::Serialize;

pub use self::communicator::{Alone, Communicator, agree, share};
use crate::{
    Amendment, Data, Error, FibrePass, Info, Missing, Operator, Residual, Spikes, Vectors,
};

/// Where this rank's time went, in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Timings {
    /// Reading or drawing the rows, and folding them.
    pub loading: f64,
    /// Steps of the iteration, with any streaming for them.
    pub contraction: f64,
    /// The number of such steps.
    pub passes: u64,
    /// Passes for unfoldings and residuals.
    pub analysis: f64,
    /// The number of such passes.
    pub analysis_passes: u64,
    /// Summing over ranks, and waiting for the slowest.
    pub communication: f64,
}

/// A tensor of which each rank holds a [`share`] of the slabs. Every pass over it is collective.
///
/// The passes of the local `D` cover that rank's slabs alone, and give zero for the others. This
/// times them, sums their results over the ranks, and makes a failure on one rank a failure on all.
pub struct Distributed<'a, D> {
    pub(crate) local: D,
    pub(crate) ranks: &'a dyn Communicator,
    pub(crate) timings: Timings,
}

impl<'a, D: Data> Distributed<'a, D> {
    /// The tensor of which this one of the `ranks` holds the `local` part.
    pub fn new(local: D, ranks: &'a dyn Communicator) -> Self {
        Self { local, ranks, timings: Timings::default() }
    }

    /// Where the time has gone so far.
    pub fn timings(&self) -> Timings {
        self.timings
    }

    /// Times a local `pass` that is not a step, and sums its `length` results over the ranks.
    fn analyse(
        &mut self,
        length: usize,
        pass: impl FnOnce(&mut D) -> Result<Vec<f64>, Error>,
    ) -> Result<Vec<f64>, Error> {
        let (started, mut values) = (Instant::now(), Vec::new());
        let outcome = pass(&mut self.local).map(|local| values = local);
        values.resize(length, 0.0);
        self.timings.analysis += started.elapsed().as_secs_f64();
        self.timings.analysis_passes += 1;
        self.sum(outcome, &mut values).map(|()| values)
    }

    /// Ends a pass: sums `values` over the ranks, or fails on all of them if it failed on one.
    fn sum(&mut self, pass: Result<(), Error>, values: &mut [f64]) -> Result<(), Error> {
        let started = Instant::now();
        // A NaN tells the other ranks through the sum that they make anyway.
        if pass.is_err() {
            values.fill(f64::NAN);
        }
        self.ranks.sum(values);
        let failed = values.first().is_none_or(|value| value.is_nan());
        let outcome = if failed { agree(self.ranks, pass) } else { pass };
        self.timings.communication += started.elapsed().as_secs_f64();
        outcome
    }
}

impl<D: Data> Operator for Distributed<'_, D> {
    fn order(&self) -> usize {
        self.local.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        let started = Instant::now();
        let outcome = self.local.apply(vectors, images);
        if outcome.is_err() {
            images.reset(vectors.dim(), vectors.count());
        }
        self.timings.contraction += started.elapsed().as_secs_f64();
        self.timings.passes += 1;
        self.sum(outcome, images.as_flat_mut())
    }
}

impl<D: Data> Data for Distributed<'_, D> {
    fn info(&self) -> Info {
        self.local.info()
    }

    fn amend(&mut self, amendment: Amendment) -> Amendment {
        self.local.amend(amendment)
    }

    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error> {
        let mut whole = Residual::zeros(self.info().shape.n(), spikes.count());
        let sums = self.analyse(whole.values_mut().count(), |local| {
            Ok(local.residual(spikes, missing)?.values_mut().map(|value| *value).collect())
        })?;
        whole.values_mut().zip(sums).for_each(|(value, sum)| *value = sum);
        Ok(whole)
    }

    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.analyse(x.len(), |local| local.apply_gram(x))
    }

    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error> {
        self.analyse(indices.len() / self.order(), |local| local.cells(indices))
    }

    fn sweep(&mut self, pass: &dyn FibrePass) -> Result<Vec<f64>, Error> {
        self.analyse(self.info().shape.n() * pass.own() + pass.shared(), |local| local.sweep(pass))
    }
}

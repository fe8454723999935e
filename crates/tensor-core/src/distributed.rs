//! A tensor that is split over ranks: each pass is a serial kernel, and then one sum.

mod communicator;

use std::time::Instant;

use serde::Serialize;

pub use self::communicator::{Alone, Communicator, agree, share};
use crate::{
    Amendment, Data, Error, Examined, FibrePass, Info, Missing, Operator, Probes, Residual, Rest,
    Spikes, Vectors, largest_magnitude, rest::Sums,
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

/// A tensor of which each rank holds some of the slabs. Every pass over it is collective.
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

    /// Times a local `pass` that is not a step, and sums its results over the ranks.
    fn analyse<T: Sums>(
        &mut self,
        pass: impl FnOnce(&mut D) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        let outcome = pass(&mut self.local);
        self.timings.analysis += started.elapsed().as_secs_f64();
        self.timings.analysis_passes += 1;

        let started = Instant::now();
        let mut sums = agree(self.ranks, outcome)?;
        sums.parts()
            .into_iter()
            .filter(|part| !part.is_empty())
            .for_each(|part| self.ranks.sum(part));
        self.timings.communication += started.elapsed().as_secs_f64();
        Ok(sums)
    }

    /// Ends a step: sums `values` over the ranks, or fails on all of them if it failed on one.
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
        self.analyse(|local| local.residual(spikes, missing))
    }

    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        self.analyse(|local| local.apply_gram(x))
    }

    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error> {
        self.analyse(|local| local.cells(indices))
    }

    fn sweep(&mut self, pass: &dyn FibrePass) -> Result<Vec<f64>, Error> {
        self.analyse(|local| local.sweep(pass))
    }

    fn listed_cells(&mut self, keep: &dyn Fn(&[usize]) -> bool) -> Vec<usize> {
        let bytes =
            self.ranks.gather(bytemuck::cast_slice(&self.local.listed_cells(keep))).concat();
        bytes.as_chunks().0.iter().map(|&index| usize::from_ne_bytes(index)).collect()
    }

    fn roughness(&mut self, rest: &Residual) -> Result<f64, Error> {
        let (started, mut shares) = (Instant::now(), vec![0.0; self.ranks.size()]);
        shares[self.ranks.rank()] = agree(self.ranks, self.local.roughness(rest))?;
        self.ranks.sum(&mut shares);
        self.timings.analysis += started.elapsed().as_secs_f64();
        Ok(largest_magnitude(&shares))
    }

    fn apply_modes(&mut self, vectors: &Vectors, first: f64) -> Result<Vectors, Error> {
        self.analyse(|local| local.apply_modes(vectors, first))
    }

    fn examine(&mut self, rest: Rest, probes: Probes) -> Result<Examined, Error> {
        self.analyse(|local| local.examine(rest, probes))
    }

    fn apply_contraction(&mut self, rest: Rest, u: &[f64], x: &[f64]) -> Result<Vectors, Error> {
        self.analyse(|local| local.apply_contraction(rest, u, x))
    }

    fn largest_entries(&mut self, rest: Rest, count: usize) -> Result<Vec<f64>, Error> {
        self.analyse(|local| local.largest_entries(rest, count))
    }

    fn cubes(&mut self, rest: Rest) -> Result<Vectors, Error> {
        self.analyse(|local| local.cubes(rest))
    }
}

//! The extrema of a symmetric tensor on the sphere, each reached from its own basin.
//!
//! The plain step is a gradient step of length 1/λ, which is far too long where λ is small. Here
//! each run follows the gradient flow instead, and closes in on its limit by quasi-Newton steps.
//!
//! Limits that share an eigenvalue may be copies under a symmetry, scattered approaches to one flat
//! limit, or points of a continuum. So their runs go on until rounding stops them, and those that
//! remain apart are nudged, to see whether they come back. A generic tensor needs neither stage.

mod climber;
mod curvature;
mod extrema;

use tensor_core::{Error, Operator, Precision, Vectors, norm, normalize};

use self::climber::{Climber, Terrain};
use crate::{Limit, Run, Settings};

/// The asymmetry that an [`Ascent`] bears, as a share of the tensor: more than six digits leave.
pub const NEARLY_SYMMETRIC: f64 = 1e-4;
/// The fixed vectors whose images give the tensor's size, even if every start is a null vector.
const GAUGES: usize = 2;

/// Runs to the local maxima and minima of X[u^k], which share each pass over a symmetric tensor.
///
/// Under [`Shift::BothWays`](crate::Shift::BothWays) they go up and down by turns. Otherwise they
/// raise |X[u^k]|, unless they start beside an extremum of the other kind.
#[derive(Debug, Clone)]
pub struct Ascent {
    settings: Settings,
    /// Known after the first pass.
    terrain: Option<Terrain>,
    climbers: Vec<Climber>,
    /// Runs from beside the limits that may lie in a continuum, each with that limit's climber.
    nudged: Vec<(usize, Climber)>,
}

impl Ascent {
    /// Takes `runs` on from where they stand: at their starts, or as they were [`saved`](Self::saved).
    pub fn new(settings: Settings, runs: Vec<Run>) -> Self {
        let climber = |(index, run): (usize, Run)| {
            let first = settings.shift.heading(index).filter(|_| run.iterations == 0);
            Climber::new(Run { heading: run.heading.or(first), ..run })
        };
        let climbers = runs.into_iter().enumerate().map(climber).collect();
        Self { settings, terrain: None, climbers, nudged: Vec::new() }
    }

    /// The runs from which a [`new`](Self::new) ascent would go on.
    pub fn saved(&self) -> Vec<Run> {
        self.climbers.iter().map(Climber::saved).collect()
    }

    /// Goes on to the end. `pass` must make one [`step`](Self::step), and may do what it likes before.
    ///
    /// Gives the runs, and their distinct limits by falling |λ|. A residual is relative to
    /// |X[u^(k-1)]|, or to the length of a typical image if that is larger.
    pub fn finish(
        mut self,
        mut pass: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(Vec<Run>, Vec<Limit>), Error> {
        let mut climb = |ascent: &mut Self| {
            while !ascent.is_finished() {
                pass(ascent)?;
            }
            Ok::<_, Error>(ascent.terrain.clone())
        };
        let Some(terrain) = climb(&mut self)? else { return Ok(Default::default()) };
        for index in extrema::in_doubt(&self.climbers, &terrain, self.settings.until.tolerance()) {
            self.climbers[index].polish(&terrain, &self.settings);
        }
        let terrain = climb(&mut self)?.unwrap_or(terrain);
        self.nudged = extrema::nudge(&self.climbers, &terrain);
        let terrain = climb(&mut self)?.unwrap_or(terrain);
        let limits = extrema::list(&self.climbers, &self.nudged, &terrain);
        Ok((self.climbers.into_iter().map(|climber| climber.run).collect(), limits))
    }

    fn is_finished(&self) -> bool {
        let nudged = self.nudged.iter().map(|(_, climber)| climber);
        !self.climbers.iter().chain(nudged).any(Climber::is_active)
    }

    /// Applies the operator, which works in `precision`, once. `observe` gets the number and the
    /// state of each run that is on its way to the tolerance.
    pub fn step(
        &mut self,
        operator: &mut (impl Operator + ?Sized),
        precision: Precision,
        mut observe: impl FnMut(usize, &Run),
    ) -> Result<(), Error> {
        let nudged = self.nudged.iter_mut().map(|(_, climber)| climber);
        let all = self.climbers.iter_mut().chain(nudged).enumerate();
        let active: Vec<_> = all.filter(|(_, climber)| climber.is_active()).collect();
        let Some(n) = active.first().map(|(_, climber)| climber.run.vector.len()) else {
            return Ok(());
        };
        let mut vectors = Vectors::from_rows(n, active.iter().map(|(_, c)| &c.run.vector));
        if self.terrain.is_none() {
            (0..GAUGES).for_each(|number| vectors.push(&gauge(n, number)));
        }
        let mut images = Vectors::default();
        operator.apply(&vectors, &mut images)?;

        let longest = images.iter().map(norm).fold(0.0, f64::max);
        let terrain = self.terrain.get_or_insert(Terrain {
            order: operator.order(),
            epsilon: precision.epsilon(),
            typical: longest,
            largest: longest,
        });
        terrain.largest = terrain.largest.max(longest);
        for ((index, climber), image) in active.into_iter().zip(images.iter()) {
            climber.take_image(image, terrain, &self.settings, |run| observe(index, run));
        }
        Ok(())
    }
}

/// A unit vector that bears no relation to any data.
fn gauge(n: usize, number: usize) -> Vec<f64> {
    let mut vector: Vec<f64> = (1..=n).map(|j| ((number * n + j) as f64).powi(2).sin()).collect();
    normalize(&mut vector);
    vector
}

/// a - b.
fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The part of `x` at right angles to the unit vector `u`.
fn tangent(mut x: Vec<f64>, u: &[f64]) -> Vec<f64> {
    tensor_core::orthogonalize(&mut x, std::iter::once(u));
    x
}

//! Joint refinement: moves all spikes at once, until each is a limit of what the others leave.
//!
//! A step is Gauss-Newton's, with Levenberg's damping. For orthogonal spikes that is the paper's
//! step on each; for others it also undoes their [`Coupling`], on which plain steps can diverge.

mod coupling;
mod matrices;

use tensor_core::{Error, Missing, Operator, Spikes, Vectors, add_scaled, dot, norm, normalize};

pub use self::{
    coupling::Coupling,
    matrices::{columns, diagonalize},
};
use crate::{Settings, Stop};

/// Slows no well-determined direction, and holds still those that the tensor leaves free.
const LEAST_DAMPING: f64 = 1e-4;
/// The damping after a step that made the fit worse, and its factor after each further step.
const FIRST_DAMPING: f64 = 0.05;
const DAMPING_FACTOR: f64 = 4.0;
/// The tangent of the widest turn that the linear model is trusted for.
const WIDEST_TURN: f64 = 0.5;
/// The bounds on the factor by which the last step's outcome stretches the next.
const STRETCH: std::ops::RangeInclusive<f64> = 0.1..=10.0;

/// The refinement of some spikes, one pass at a time.
#[derive(Debug, Clone)]
pub struct Refinement {
    settings: Settings,
    spikes: Spikes,
    missing: Missing,
    /// For each spike, |R[u^(k-1)]| / |β|, where R is what all of them leave.
    residuals: Vec<f64>,
    accepted: Option<Accepted>,
    damping: f64,
    iterations: usize,
}

/// The last point that did not make the fit worse, and the step taken from it.
#[derive(Debug, Clone)]
struct Accepted {
    spikes: Spikes,
    /// R[u^(k-1)] for each spike.
    pulls: Vectors,
    /// |X|² - |X - spikes|².
    explained: f64,
    step: Vectors,
    stretch: f64,
}

impl Refinement {
    /// Starts from `spikes`, whose `missing` cells are filled from the fit. Under a shift that is
    /// meant for symmetric tensors, a step that explains less of the tensor is taken back.
    pub fn new(settings: Settings, spikes: Spikes, missing: Missing) -> Self {
        let (residuals, damping) = (Vec::new(), LEAST_DAMPING);
        Self { settings, spikes, missing, residuals, accepted: None, damping, iterations: 0 }
    }

    /// Counts so many `steps` as taken already, by a refinement that this one goes on from.
    pub fn after(self, steps: usize) -> Self {
        Self { iterations: steps, ..self }
    }

    /// The spikes as they now stand.
    pub fn spikes(&self) -> &Spikes {
        &self.spikes
    }

    /// For each spike, how far it was from a limit at the last pass, relative to its strength.
    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }

    /// The steps taken.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Applies the operator once. Gives the reason to stop, or else moves the spikes.
    pub fn step(&mut self, operator: &mut (impl Operator + ?Sized)) -> Result<Option<Stop>, Error> {
        let Settings { until, resolution, shift } = self.settings;
        let (order, spikes) = (operator.order(), &self.spikes);
        let along = |images: &Vectors| -> f64 {
            spikes.iter().zip(images.iter()).map(|((beta, u), y)| beta * dot(u, y)).sum()
        };
        let mut pulls = Vectors::default();
        operator.apply(&spikes.vectors, &mut pulls)?;
        let before = along(&pulls);
        self.missing.deflate(spikes, order, &spikes.vectors, &mut pulls);
        let explained = before + along(&pulls);

        let sizes = || spikes.strengths.iter().map(|beta| beta.abs());
        self.residuals = pulls.iter().zip(sizes()).map(|(pull, size)| norm(pull) / size).collect();
        let settled =
            |(residual, size): (&f64, f64)| *residual < until.tolerance() + resolution / size;
        let stop = if !self.residuals.iter().all(|residual| residual.is_finite()) {
            Some(Stop::Breakdown)
        } else if self.residuals.iter().zip(sizes()).all(settled) {
            Some(Stop::Converged)
        } else {
            (self.iterations >= until.max_iterations()).then_some(Stop::MaxIter)
        };
        if stop.is_some() {
            return Ok(stop);
        }

        let slack = resolution * sizes().sum::<f64>();
        let mut base = match self.accepted.take() {
            Some(last) if shift.is_monotone() && explained < last.explained - slack => {
                self.damping = FIRST_DAMPING.max(self.damping * DAMPING_FACTOR);
                Accepted { stretch: 1.0, ..last }
            }
            last => {
                self.damping = LEAST_DAMPING.max(self.damping / DAMPING_FACTOR);
                let stretch = last.map_or(1.0, |last| last.best_stretch(&pulls));
                Accepted {
                    spikes: spikes.clone(),
                    pulls,
                    explained,
                    step: Vectors::default(),
                    stretch,
                }
            }
        };
        self.spikes = base.advance(order, self.damping);
        self.accepted = Some(base);
        self.iterations += 1;
        Ok(None)
    }
}

impl Accepted {
    /// The multiple of the last step at which the pull along it would have vanished.
    fn best_stretch(&self, pulls: &Vectors) -> f64 {
        let before = dot(self.step.as_flat(), self.pulls.as_flat());
        let fall = before - dot(self.step.as_flat(), pulls.as_flat());
        if fall > 0.0 {
            (self.stretch * before / fall).clamp(*STRETCH.start(), *STRETCH.end())
        } else {
            1.0
        }
    }

    /// Works out the step, and returns where it leads.
    fn advance(&mut self, order: usize, damping: f64) -> Spikes {
        let coupling = Coupling::new(columns(&self.spikes.vectors), order);
        let step = coupling.solve(&columns(&self.pulls), damping);
        self.step = Vectors::from_flat(self.pulls.dim(), step.data.into());
        for (step, strength) in self.step.iter().zip(&self.spikes.strengths) {
            self.stretch = self.stretch.min(WIDEST_TURN * strength.abs() / norm(step));
        }

        let mut moved = self.spikes.clone();
        let terms = moved.strengths.iter_mut().zip(moved.vectors.iter_mut());
        for ((strength, u), step) in terms.zip(self.step.iter()) {
            let (along, turn) = (dot(u, step), self.stretch / *strength);
            tensor_core::scale(u, 1.0 - turn * along);
            add_scaled(u, turn, step);
            normalize(u);
            *strength += self.stretch * order as f64 * along;
        }
        moved
    }
}

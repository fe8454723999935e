//! One run of the iteration: its state, its step, and why it stopped.

use serde::{Deserialize, Serialize};
use tensor_core::{dot, norm, normalize};

use super::{Rule, Shift, amp::Messages, shift::Climb};

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// |y - <y,u> u| < tolerance |y|, for y = X[u^(k-1)].
    Converged,
    /// The budget of steps ran out.
    MaxIter,
    /// X[u^(k-1)] was zero or not finite, so there is no next iterate.
    Breakdown,
    /// The caller gave it up.
    Abandoned,
}

/// The way that a run goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Heading {
    /// Towards a maximum.
    Uphill,
    /// Towards a minimum.
    Downhill,
}

impl Heading {
    /// The way of the sign of `direction`.
    pub fn of(direction: f64) -> Self {
        if direction > 0.0 { Self::Uphill } else { Self::Downhill }
    }

    pub(crate) fn sign(self) -> f64 {
        if self == Self::Uphill { 1.0 } else { -1.0 }
    }
}

/// The iteration from one start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The unit iterate u_t, with the sign that the iteration gave it.
    pub vector: Vec<f64>,
    /// X[u_t^k], the paper's (3).
    pub eigenvalue: f64,
    /// |y - <y,u> u| / |y|, for y = X[u_t^(k-1)].
    pub residual: f64,
    /// The steps taken, t.
    pub iterations: usize,
    /// Why it ended; `None` while it goes on.
    pub stop: Option<Stop>,
    /// The way that it goes, in an [`Ascent`](crate::Ascent) that has yet to end it.
    pub heading: Option<Heading>,
}

impl Run {
    /// A run that has yet to leave `start`, which need not have unit length.
    pub fn new(start: &[f64]) -> Self {
        let mut run = Self::default();
        run.restart(start);
        run
    }

    /// Whether it ended at a limit.
    pub fn converged(&self) -> bool {
        self.stop == Some(Stop::Converged)
    }

    /// Starts again from `start`, in the same memory.
    pub(crate) fn restart(&mut self, start: &[f64]) {
        let mut vector = std::mem::take(&mut self.vector);
        vector.clear();
        vector.extend_from_slice(start);
        normalize(&mut vector);
        *self = Self { vector, ..Self::default() };
    }

    /// Reads the eigenvalue and the residual off the iterate's `image`, and returns its length.
    #[inline]
    pub(crate) fn measure(&mut self, image: &[f64]) -> f64 {
        self.vector.resize(image.len(), 0.0);
        self.eigenvalue = dot(image, &self.vector);
        let length = norm(image);
        // Summed term by term: 1 - (λ/|y|)² would lose every residual below 1e-8.
        let inverse = length.recip();
        let across = |(y, u): (&f64, &f64)| ((y - self.eigenvalue * u) * inverse).powi(2);
        let squares: f64 = image.iter().zip(&self.vector).map(across).sum();
        self.residual = if length == 0.0 { 0.0 } else { squares.sqrt() };
        length
    }

    /// Moves to the next iterate, from the `image` of this one and its `length`.
    #[inline]
    pub(super) fn advance(
        &mut self,
        stepper: &mut Stepper,
        order: usize,
        image: &[f64],
        length: f64,
        slack: f64,
    ) {
        match stepper {
            Stepper::Plain => {
                let inverse = length.recip();
                self.vector.iter_mut().zip(image).for_each(|(u, y)| *u = y * inverse);
            }
            Stepper::Shifted(climb) => climb.step(&mut self.vector, self.eigenvalue, image, slack),
            Stepper::Amp(messages) => messages.step(order, &mut self.vector, image),
        }
        self.iterations += 1;
    }
}

/// The kind of a run's step, with what that remembers.
#[derive(Debug, Clone)]
pub(super) enum Stepper {
    /// The paper's (2).
    Plain,
    Shifted(Climb),
    Amp(Messages),
}

impl Stepper {
    /// For the run from the start with this number.
    #[inline]
    pub(super) fn new(rule: Rule, shift: Shift, start: usize) -> Self {
        match rule {
            Rule::Power => Climb::new(shift, start).map_or(Self::Plain, Self::Shifted),
            Rule::Amp { echo } => Self::Amp(Messages::new(echo)),
        }
    }
}

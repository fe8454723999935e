//! The adaptive shift, which makes the iteration converge on any symmetric tensor.
//!
//! There y - λu is the gradient g of λ = X[u^k] on the sphere, up to a factor k, and the plain step
//! is u ← g + λu: a gradient step of length 1/λ. It cycles where λ curves more sharply than that.
//! A shift α makes the step u ← g + (λ + α)u. We take λ + α from the curvature met on the last step
//! (as Barzilai and Borwein do), which costs no further pass, and go back if λ got worse.

use serde::{Deserialize, Serialize};
use tensor_core::{norm, normalize};

use crate::{Heading, Until};

/// Whether and how to shift.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shift {
    /// The paper's step.
    #[default]
    None,
    /// Shorten a step where the last one overshot. This suits any tensor, but may not converge.
    Damped,
    /// On a symmetric tensor: raise |X[u^k]|, with the plain step for as long as that works.
    Outward,
    /// On a symmetric tensor: take short steps uphill from even-numbered starts and downhill from odd-numbered ones, so as
    /// to reach the shallow maxima and minima as well.
    BothWays,
    /// As [`Outward`](Self::Outward), but a run that lasts long also takes longer steps than the plain one.
    Hastened,
}

impl Shift {
    /// The shift that suits a tensor which may be `symmetric`, and may be `deflated` by some spikes.
    /// Steps that are counted are the paper's.
    pub fn suited_to(symmetric: bool, deflated: bool, until: Until) -> Self {
        match until {
            Until::Converged { .. } if symmetric => Self::Outward,
            // What spikes that overlap leave of each other can make the plain step cycle.
            Until::Converged { .. } if deflated => Self::Damped,
            _ => Self::None,
        }
    }

    /// The way of the run from the start with this number, if that is fixed beforehand.
    pub(crate) fn heading(self, start: usize) -> Option<Heading> {
        (self == Self::BothWays).then_some([Heading::Uphill, Heading::Downhill][start % 2])
    }

    /// Whether the tensor is taken to be symmetric, so that every step should improve on the last.
    pub(crate) fn is_monotone(self) -> bool {
        matches!(self, Self::Outward | Self::BothWays | Self::Hastened)
    }
}

/// After a step that made λ worse, the next one is this many times shorter.
const BACKTRACK: f64 = 3.0;
/// The tangent of the widest turn under [`Shift::BothWays`]: too short to leap over a basin.
const SHORT_STEP: f64 = 0.25;
/// After so many steps, a run has chosen its basin.
const UNHURRIED_STEPS: usize = 12;

/// The memory of a shifted run.
#[derive(Debug, Clone)]
pub(super) struct Climb {
    /// 1 for uphill and -1 for downhill; `None` to follow the sign of λ.
    direction: Option<f64>,
    monotone: bool,
    /// The steps after which it is hastened, if it ever is.
    unhurried: Option<usize>,
    /// The last accepted iterate, with its λ and its gradient, signed to point the way of the climb.
    base: Vec<f64>,
    height: f64,
    gradient: Vec<f64>,
    /// λ + α of the last step.
    stiffness: f64,
}

impl Climb {
    pub(crate) fn new(shift: Shift, start: usize) -> Option<Self> {
        let height = f64::NEG_INFINITY;
        (shift != Shift::None).then(|| Self {
            direction: shift.heading(start).map(Heading::sign),
            monotone: shift.is_monotone(),
            unhurried: (shift == Shift::Hastened).then_some(UNHURRIED_STEPS),
            base: Vec::new(),
            height,
            gradient: Vec::new(),
            stiffness: 0.0,
        })
    }

    /// Replaces `u` with the next iterate. A fall in λ of less than `slack` may be rounding.
    pub(crate) fn step(&mut self, u: &mut [f64], eigenvalue: f64, image: &[f64], slack: f64) {
        let sign = self.direction.unwrap_or(eigenvalue.signum());
        let height = sign * eigenvalue;
        if self.monotone && height < self.height - slack {
            self.stiffness = BACKTRACK * self.stiffness.max(norm(&self.gradient));
        } else {
            let gradient: Vec<f64> =
                image.iter().zip(&*u).map(|(y, u)| sign * (y - eigenvalue * u)).collect();
            let curvature = self.curvature(u, &gradient);
            let is_hastened = self.unhurried == Some(0) && curvature > 0.0;
            self.unhurried = self.unhurried.map(|steps| steps.saturating_sub(1));
            self.stiffness = if is_hastened { curvature } else { height.max(curvature) };
            if is_hastened || self.direction.is_some() {
                self.stiffness = self.stiffness.max(norm(&gradient) / SHORT_STEP);
            }
            (self.base, self.height, self.gradient) = (u.to_vec(), height, gradient);
        }

        // An operator's basis may have grown since the base.
        u.fill(0.0);
        for ((u, base), gradient) in u.iter_mut().zip(&self.base).zip(&self.gradient) {
            *u = gradient + self.stiffness * base;
        }
        normalize(u);
    }

    /// How fast the gradient fell along the last step.
    fn curvature(&self, u: &[f64], gradient: &[f64]) -> f64 {
        let (mut fall, mut distance) = (0.0, 0.0);
        if self.base.is_empty() {
            return 0.0;
        }
        let lasts = self.base.iter().zip(&self.gradient).chain(std::iter::repeat((&0.0, &0.0)));
        for (i, (base, old)) in lasts.take(u.len()).enumerate() {
            fall += (old - gradient[i]) * (u[i] - base);
            distance += (u[i] - base).powi(2);
        }
        if distance > 0.0 { fall / distance } else { 0.0 }
    }
}

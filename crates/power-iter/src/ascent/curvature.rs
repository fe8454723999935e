//! What a run's last steps have shown of the curvature, and the step that follows from it.
//!
//! This is limited-memory BFGS with Powell's dogleg (Nocedal and Wright, *Numerical Optimization*,
//! sections 7.2 and 4.1). The step is along the gradient until the summit comes within reach.

use std::collections::VecDeque;

use tensor_core::{add_scaled, dot, norm, normalize, scale};

use super::{difference, tangent};

/// The steps remembered.
const MEMORY: usize = 12;

#[derive(Debug, Clone, Default)]
pub(super) struct Curvature(VecDeque<Secant>);

/// A unit step, and the fall in the gradient for each unit of it.
#[derive(Debug, Clone)]
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    /// <step, fall>, which is positive.
    curvature: f64,
}

impl Curvature {
    /// Remembers that the gradient fell by `fall` over `step`, in the tangent space at `u`.
    pub(super) fn learn(&mut self, u: &[f64], step: Vec<f64>, fall: Vec<f64>) {
        let (mut step, mut fall) = (tangent(step, u), tangent(fall, u));
        scale(&mut fall, normalize(&mut step).recip());
        let curvature = dot(&step, &fall);
        // Mirrored where the slope steepens, so that steps lead away from a saddle and double.
        add_scaled(&mut fall, curvature.abs() - curvature, &step);
        if curvature.is_normal() {
            if self.0.len() == MEMORY {
                self.0.pop_front();
            }
            self.0.push_back(Secant { step, fall, curvature: curvature.abs() });
        }
    }

    /// The step from `u`, no longer than `radius`. Before anything is learnt, the curvature is
    /// taken to be `guess`.
    pub(super) fn step(&self, u: &[f64], gradient: &[f64], radius: f64, guess: f64) -> Vec<f64> {
        let sharpest = self.0.iter().map(|secant| norm(&secant.fall)).reduce(f64::max);
        let sharpest = sharpest.unwrap_or(guess);
        let mut step = gradient.to_vec();
        let length = normalize(&mut step) / sharpest;
        scale(&mut step, length.min(radius));
        let Some(newton) = (length < radius).then(|| self.newton(gradient, sharpest)).flatten()
        else {
            return step;
        };
        let newton = tangent(newton, u);
        if norm(&newton) <= radius {
            return newton;
        }
        let mut leg = difference(&newton, &step);
        normalize(&mut leg);
        let along = dot(&step, &leg);
        add_scaled(
            &mut step,
            (along.powi(2) + radius.powi(2) - length.powi(2)).sqrt() - along,
            &leg,
        );
        step
    }

    /// The step to the summit of the quadratic model, by the two-loop recursion. Directions that
    /// no step has tried are taken to curve like the `sharpest`.
    fn newton(&self, gradient: &[f64], sharpest: f64) -> Option<Vec<f64>> {
        let mut step = gradient.to_vec();
        let mut weights = Vec::with_capacity(MEMORY);
        for secant in self.0.iter().rev() {
            let weight = dot(&secant.step, &step) / secant.curvature;
            add_scaled(&mut step, -weight, &secant.fall);
            weights.push(weight);
        }
        scale(&mut step, sharpest.recip());
        for (secant, weight) in self.0.iter().zip(weights.into_iter().rev()) {
            let correction = weight - dot(&secant.fall, &step) / secant.curvature;
            add_scaled(&mut step, correction, &secant.step);
        }
        norm(&step).is_finite().then_some(step)
    }
}

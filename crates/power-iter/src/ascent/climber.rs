//! One run of an ascent: which steps it keeps, how long the next may be, and when it has arrived.

use std::{collections::VecDeque, f64::consts::FRAC_PI_2};

use tensor_core::{add_scaled, dot, norm, normalize, scale};

use super::{NEARLY_SYMMETRIC, curvature::Curvature, difference, tangent};
use crate::{Heading, Run, Settings, Stop};

/// The rounding error of an image, in roundings of its length or of a typical one.
const ROUNDINGS: f64 = 4.0;
/// How far a step should stray from the gradient flow, in radians. Twice as much is taken back.
const DRIFT: f64 = 0.01;
/// After a step that is taken back for its slopes, the next is this many times shorter.
const BACKTRACK: f64 = 3.0;
/// On nearly level ground, a step may end on a slope this many times as steep as it began on:
/// along a narrow valley, quasi-Newton steps get on faster if they need not all improve.
const LEVEL_OVERSHOOT: f64 = 30.0;
/// A start this close to an extremum, in radians, is meant for it.
const BESIDE: f64 = 0.02;
/// The way over which the gradient fell by this last factor is about as long as the way that is
/// left, even where X[u^k] is as flat as an eighth power; elsewhere it is longer.
const LAST_FALL: f64 = 100.0;
/// A run whose gradient has not halved in so many steps gets no further.
const PATIENCE: usize = 100;

/// What the runs know of the tensor as a whole.
#[derive(Debug, Clone)]
pub(super) struct Terrain {
    pub order: usize,
    pub epsilon: f64,
    /// The longest image of the first pass.
    pub typical: f64,
    /// The longest image of any pass.
    pub largest: f64,
}

impl Terrain {
    /// What the image at `point` is judged against: its own length vanishes with λ.
    pub(super) fn size(&self, point: &Point) -> f64 {
        point.length.max(self.typical).max(f64::MIN_POSITIVE)
    }

    /// The rounding error of the image at `point`, and so of its eigenvalue and its gradient.
    pub(super) fn rounding(&self, point: &Point) -> f64 {
        ROUNDINGS * self.epsilon * self.size(point)
    }
}

/// An iterate u, with what its image y says of it.
#[derive(Debug, Clone)]
pub(super) struct Point {
    pub vector: Vec<f64>,
    pub eigenvalue: f64,
    /// |y - λu|, the length of the gradient of X[u^k] / k on the sphere.
    pub steepness: f64,
    /// |y|.
    length: f64,
    iterations: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Climber {
    /// Its vector is the one to try next, until it stops.
    pub run: Run,
    /// 1 for uphill and -1 for downhill.
    pub direction: f64,
    /// Whether the direction is yet to be found from the start's surroundings.
    is_undecided: bool,
    /// The eigenvalue that it sets out for, if it was nudged off a limit.
    home: Option<f64>,
    /// Whether it has met the tolerance before, so that its steps are no longer shown.
    has_arrived: bool,
    /// Whether it aims at the square of the tolerance.
    is_polishing: bool,
    /// Whether it converged short of its aim.
    pub has_stalled: bool,
    /// The last iterate that was kept, and y - λu there.
    base: Option<(Point, Vec<f64>)>,
    /// The iterates at which the gradient had halved again, over its [`LAST_FALL`].
    trail: VecDeque<Point>,
    curvature: Curvature,
    /// The longest next step.
    radius: f64,
}

impl Climber {
    /// Takes `run` on from where it stands, even if it had stopped.
    pub(super) fn new(run: Run) -> Self {
        let direction = run.heading.map(Heading::sign);
        Self {
            direction: direction.unwrap_or(1.0),
            is_undecided: direction.is_none(),
            home: None,
            has_arrived: run.stop.is_some(),
            is_polishing: false,
            has_stalled: false,
            run: Run { stop: None, heading: None, ..run },
            base: None,
            trail: VecDeque::new(),
            curvature: Curvature::default(),
            radius: f64::INFINITY,
        }
    }

    /// A polishing run from `start`, back to the eigenvalue of this one. Beside a shoulder, that
    /// may be the other way.
    pub(super) fn companion(&self, start: Vec<f64>) -> Self {
        let heading = Some(Heading::of(self.direction));
        let run = Run { vector: start, heading, ..Run::default() };
        let home = Some(self.run.eigenvalue);
        Self { home, has_arrived: true, is_polishing: true, ..Self::new(run) }
    }

    /// The run from which [`new`](Self::new) goes on. One that has arrived will walk its trail
    /// again, which tells how sharp its limit is.
    pub(super) fn saved(&self) -> Run {
        let mut run = self.run.clone();
        if let Some(point) = self.trail.front().filter(|_| self.is_polishing || run.converged()) {
            (run.vector, run.iterations) = (point.vector.clone(), point.iterations);
        } else if let Some((base, _)) = &self.base {
            run.vector.clone_from(&base.vector);
        }
        run.stop = run.stop.or(self.has_arrived.then_some(Stop::Converged));
        run.heading = (!self.is_undecided).then(|| Heading::of(self.direction));
        run
    }

    pub(super) fn is_active(&self) -> bool {
        self.run.stop.is_none()
    }

    /// Where it converged, if it did.
    pub(super) fn limit(&self) -> Option<&Point> {
        self.trail.back().filter(|_| self.run.converged())
    }

    /// About how far the true limit may be from where it stopped.
    pub(super) fn way_left(&self) -> f64 {
        let ends = self.trail.front().zip(self.trail.back());
        ends.map_or(0.0, |(first, last)| norm(&difference(&first.vector, &last.vector)))
    }

    /// Sets a converged run going again, towards the square of the tolerance.
    pub(super) fn polish(&mut self, terrain: &Terrain, settings: &Settings) {
        self.is_polishing = true;
        self.run.stop = self.verdict(terrain, settings);
        if self.is_active() {
            self.advance(terrain);
        }
    }

    /// Takes the image of the run's vector, shows `observe` the run, and moves on or stops.
    pub(super) fn take_image(
        &mut self,
        image: &[f64],
        terrain: &Terrain,
        settings: &Settings,
        observe: impl FnOnce(&Run),
    ) {
        let Run { vector, iterations, .. } = self.run.clone();
        let (eigenvalue, length) = (dot(image, &vector), norm(image));
        let gradient = tangent(image.to_vec(), &vector);
        let point = Point { vector, eigenvalue, steepness: norm(&gradient), length, iterations };
        self.show(&point, terrain);
        if length.is_finite() {
            if self.keeps(&point, &gradient, terrain) {
                self.extend_trail(&point, terrain, self.aim(&point, terrain, settings));
                self.base = Some((point, gradient));
            }
            self.run.stop = self.verdict(terrain, settings);
        } else {
            self.run.stop = Some(Stop::Breakdown);
        }
        if let Some(end) = self.limit().or(self.base.as_ref().map(|(base, _)| base)).cloned() {
            self.show(&end, terrain);
        }
        if !self.has_arrived {
            observe(&self.run);
        }
        self.has_arrived |= self.run.converged();
        if self.is_active() {
            self.advance(terrain);
        }
    }

    fn show(&mut self, point: &Point, terrain: &Terrain) {
        self.run.vector.clone_from(&point.vector);
        self.run.eigenvalue = point.eigenvalue;
        self.run.residual = point.steepness / terrain.size(point);
    }

    /// Judges the step from the base to `point`, learns from it, and sets the radius of the next.
    fn keeps(&mut self, point: &Point, gradient: &[f64], terrain: &Terrain) -> bool {
        // On a great circle X[u^k] has frequencies up to k: this is a quarter of the shortest wave.
        let widest = FRAC_PI_2 / terrain.order as f64;
        let Some((base, old_gradient)) = &self.base else {
            if self.is_undecided {
                self.direction = point.eigenvalue.signum();
            } else if let Some(home) = self.home
                && (home - point.eigenvalue).abs() > terrain.rounding(point)
            {
                self.direction = (home - point.eigenvalue).signum();
            }
            self.radius = widest;
            return true;
        };
        let step = difference(&point.vector, &base.vector);
        let length = 2.0 * (norm(&step) / 2.0).asin();
        let [(before, _), (after, sideways)] = [(base, old_gradient.as_slice()), (point, gradient)]
            .map(|(end, gradient)| {
                let mut way = tangent(step.clone(), &end.vector);
                normalize(&mut way);
                (self.direction * dot(gradient, &way), norm(&tangent(gradient.to_vec(), &way)))
            });
        let mut fall = difference(old_gradient, gradient);

        // A slope that steepens so fast began at an extremum just behind the start.
        let turns_back = std::mem::take(&mut self.is_undecided)
            && length < BESIDE
            && before * length < BESIDE * (after - before);
        if turns_back {
            self.direction = -self.direction;
        }

        // The slope along the step is the parabola with these Bernstein coefficients: `before`,
        // `between` and `after`. If it sags, the step may have crossed a summit and a valley.
        let rise = self.direction * (point.eigenvalue - base.eigenvalue) / terrain.order as f64;
        let level = NEARLY_SYMMETRIC * terrain.typical;
        let mean = (rise + terrain.rounding(point)) / length + level;
        let between = 3.0 * mean - before - after;
        let overshoot = if rise.abs() < level * length { LEVEL_OVERSHOOT } else { 1.0 };
        let climbs = mean > 0.0 && -after < overshoot * before && between > before.min(after) / 2.0;
        // How far to the side of this step Heun's method would have gone.
        let drift = length * sideways / (base.steepness + point.steepness);
        let is_kept = !turns_back && climbs && drift <= 2.0 * DRIFT;

        let allowed = if climbs || turns_back { 2.0 * self.radius } else { length / BACKTRACK };
        self.radius = allowed.min(length * (DRIFT / drift).sqrt()).min(widest).max(terrain.epsilon);
        scale(&mut fall, self.direction);
        self.curvature.learn(if is_kept { &point.vector } else { &base.vector }, step, fall);
        is_kept
    }

    /// Notes `point` if the gradient has halved again, or is below `aim`.
    fn extend_trail(&mut self, point: &Point, terrain: &Terrain, aim: f64) {
        let rounding = terrain.rounding(point);
        // So great a rise shows that the trail led past a saddle or over a plateau.
        let is_behind = |old: &Point| {
            self.direction * (point.eigenvalue - old.eigenvalue)
                > terrain.order as f64 * (old.steepness + rounding)
        };
        if self.trail.back().is_some_and(is_behind) {
            self.trail.clear();
        }
        if self.trail.back().is_none_or(|last| point.steepness <= aim.max(last.steepness / 2.0)) {
            self.trail.retain(|old| old.steepness <= LAST_FALL * point.steepness.max(rounding));
            self.trail.push_back(point.clone());
        }
    }

    /// The gradient at which it has converged.
    fn aim(&self, point: &Point, terrain: &Terrain, settings: &Settings) -> f64 {
        let tolerance = settings.until.tolerance().powi(if self.is_polishing { 2 } else { 1 });
        (tolerance * point.length + settings.resolution).max(terrain.rounding(point))
    }

    /// Why it stops now, if it does.
    fn verdict(&mut self, terrain: &Terrain, settings: &Settings) -> Option<Stop> {
        let best = self.trail.back()?;
        let is_spent = self.run.iterations >= settings.until.max_iterations();
        let is_stuck = is_spent || self.run.iterations >= best.iterations + PATIENCE;
        // It is then an exact eigenpair of a tensor within the tolerance of this one.
        let is_close = best.steepness
            <= settings.until.tolerance().max(ROUNDINGS * terrain.epsilon) * terrain.largest;
        let is_there = best.steepness <= self.aim(best, terrain, settings);
        self.has_stalled = !is_there && is_stuck && is_close;
        if is_there || self.has_stalled {
            Some(Stop::Converged)
        } else {
            is_spent.then_some(Stop::MaxIter)
        }
    }

    /// Sets the run's vector to the next one to try.
    fn advance(&mut self, terrain: &Terrain) {
        let Some((base, gradient)) = &self.base else { return };
        let step = self.curvature.step(&base.vector, gradient, self.radius, terrain.size(base));
        self.run.vector.clone_from(&base.vector);
        add_scaled(&mut self.run.vector, self.direction, &step);
        normalize(&mut self.run.vector);
        self.run.iterations += 1;
    }
}

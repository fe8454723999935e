//! The loop: a block of runs that share each pass over the tensor.

use serde::{Deserialize, Serialize};
use tensor_core::{Error, Operator, Vectors};

use crate::{Run, Shift, Stop, shift::Climb};

/// When to stop, and whether to shift. The default is the paper's iteration.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The most steps of a run.
    pub max_iterations: usize,
    /// A run has converged when |y - <y,u> u| < `tolerance` |y| + `resolution`. With 0, it takes
    /// exactly `max_iterations` steps.
    pub tolerance: f64,
    /// The rounding error of y, where that is not small beside |y|: after deflation, say.
    pub resolution: f64,
    /// Whether and how to shift.
    pub shift: Shift,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_iterations: 100, tolerance: 1e-6, resolution: 0.0, shift: Shift::None }
    }
}

/// Power iteration from a block of starts. It can be saved between passes, and restarted without
/// allocating.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Iteration {
    settings: Settings,
    runs: Vec<Run>,
    vectors: Vectors,
    images: Vectors,
}

impl Iteration {
    /// One run from each of `starts`, which need not have unit length.
    pub fn new(settings: Settings, starts: &Vectors) -> Self {
        let mut iteration = Self::default();
        iteration.restart(settings, starts);
        iteration
    }

    /// Like [`new`](Self::new), in the memory of the earlier runs.
    pub fn restart(&mut self, settings: Settings, starts: &Vectors) {
        self.settings = settings;
        self.runs.resize_with(starts.count(), Run::default);
        for (index, (run, start)) in self.runs.iter_mut().zip(starts.iter()).enumerate() {
            run.restart(start, Climb::new(settings.shift, index));
        }
    }

    pub(crate) fn from_parts(settings: Settings, runs: Vec<Run>) -> Self {
        Self { settings, runs, ..Self::default() }
    }

    pub(crate) fn into_parts(self) -> (Settings, Vec<Run>) {
        (self.settings, self.runs)
    }

    /// The runs, in the order of their starts.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Whether every run has stopped.
    pub fn is_finished(&self) -> bool {
        self.runs.iter().all(|run| run.stop.is_some())
    }

    /// Goes on until every run has stopped. See [`step`](Self::step) for `observe`.
    pub fn finish(
        &mut self,
        operator: &mut (impl Operator + ?Sized),
        mut observe: impl FnMut(usize, &Run),
    ) -> Result<&[Run], Error> {
        while !self.is_finished() {
            self.step(operator, |index, run| {
                observe(index, run);
                true
            })?;
        }
        Ok(&self.runs)
    }

    /// Applies the operator once, to every run that has not stopped.
    ///
    /// `observe` gets the number of each such run and its state at u_t, from t = 0 to the last. It
    /// returns whether the run may go on.
    pub fn step(
        &mut self,
        operator: &mut (impl Operator + ?Sized),
        observe: impl FnMut(usize, &Run) -> bool,
    ) -> Result<(), Error> {
        let mut active = self.runs.iter().filter(|run| run.stop.is_none()).peekable();
        let Some(first) = active.peek() else { return Ok(()) };
        self.vectors.reset(first.vector.len(), 0);
        active.for_each(|run| self.vectors.push(&run.vector));
        operator.apply(&self.vectors, &mut self.images)?;
        self.take_images(observe);
        Ok(())
    }

    /// A [`step`](Self::step) whose `images` are at hand: one for each run that has not stopped.
    pub fn step_with(&mut self, images: Vectors, observe: impl FnMut(usize, &Run) -> bool) {
        self.images = images;
        self.take_images(observe);
    }

    #[inline]
    fn take_images(&mut self, mut observe: impl FnMut(usize, &Run) -> bool) {
        let Settings { max_iterations, tolerance, resolution, .. } = self.settings;
        let active = self.runs.iter_mut().enumerate().filter(|(_, run)| run.stop.is_none());
        for ((index, run), image) in active.zip(self.images.iter()) {
            let length = run.measure(image);
            run.stop = if !length.is_normal() {
                Some(Stop::Breakdown)
            } else if run.residual * length < tolerance * length + resolution {
                Some(Stop::Converged)
            } else {
                (run.iterations >= max_iterations).then_some(Stop::MaxIter)
            };
            let may_go_on = observe(index, run);
            match run.stop {
                None if may_go_on => run.advance(image, length, tolerance + resolution / length),
                None => run.stop = Some(Stop::Abandoned),
                Some(_) => {}
            }
        }
    }
}

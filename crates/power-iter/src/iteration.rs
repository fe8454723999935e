//! The loop: a block of runs that share each pass over the tensor.

mod amp;
mod deflation;
mod limits;
mod run;
mod settings;
mod shift;

use tensor_core::{Error, Operator, Vectors};

use self::run::Stepper;
pub use self::{
    amp::Rule,
    deflation::Deflated,
    limits::{Continuum, Limit, choose_sign, distinct_limits},
    run::{Heading, Run, Stop},
    settings::{Settings, Until},
    shift::Shift,
};

/// Power iteration from a block of starts. It can be restarted without allocating.
#[derive(Debug, Clone, Default)]
pub struct Iteration {
    settings: Settings,
    rule: Rule,
    runs: Vec<Run>,
    /// What the step remembers of each run.
    steppers: Vec<Stepper>,
    vectors: Vectors,
    images: Vectors,
}

impl Iteration {
    /// One run from each of `starts`, which need not have unit length.
    pub fn new(settings: Settings, starts: &Vectors) -> Self {
        Self::resume(settings, starts.iter().map(Run::new).collect())
    }

    /// Goes on with `runs` from where they stand. A shift has to learn their curvature again.
    pub fn resume(settings: Settings, runs: Vec<Run>) -> Self {
        Self { settings, runs, ..Self::default() }.with_rule(Rule::Power)
    }

    /// Steps by `rule` from now on, after a [`restart`](Self::restart) too.
    pub fn with_rule(mut self, rule: Rule) -> Self {
        self.rule = rule;
        self.forget_steps();
        self
    }

    /// Like [`new`](Self::new), in the memory of the earlier runs.
    pub fn restart(&mut self, settings: Settings, starts: &Vectors) {
        self.settings = settings;
        self.runs.resize_with(starts.count(), Run::default);
        self.runs.iter_mut().zip(starts.iter()).for_each(|(run, start)| run.restart(start));
        self.forget_steps();
    }

    fn forget_steps(&mut self) {
        let stepper = |index| Stepper::new(self.rule, self.settings.shift, index);
        self.steppers.clear();
        self.steppers.extend((0..self.runs.len()).map(stepper));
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
        mut observe: impl FnMut(usize, &Run) -> bool,
    ) -> Result<(), Error> {
        let mut active = self.runs.iter().filter(|run| run.stop.is_none()).peekable();
        let Some(first) = active.peek() else { return Ok(()) };
        self.vectors.reset(first.vector.len(), 0);
        active.for_each(|run| self.vectors.push(&run.vector));
        operator.apply(&self.vectors, &mut self.images)?;

        let Settings { until, resolution, .. } = self.settings;
        let (tolerance, max_iterations) = (until.tolerance(), until.max_iterations());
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
                None if may_go_on => {
                    let slack = (tolerance + resolution / length) * length;
                    run.advance(&mut self.steppers[index], operator.order(), image, length, slack);
                }
                None => run.stop = Some(Stop::Abandoned),
                Some(_) => {}
            }
        }
        Ok(())
    }
}

//! The review of what the terms leave, which decides whether and how the search goes on.

use power_iter::Run;
use tensor_core::{Data, Error, Precision, add_scaled, normalize};

use super::{Background, Observed, Search, test::rounding_in};
use crate::{
    Course, Digging, Frame, Pending, Phase, Standing, Start, Term,
    chance::{NEGLIGIBLE, margin},
    noise::{
        NoisyRest,
        flips::{Curvature, Examination, examine},
        wild::has_heavy_tail,
    },
};

impl Search<'_> {
    /// Sets the search a further task, and says whether there is one.
    pub(super) fn review(&mut self, on: &mut Observed) -> Result<bool, Error> {
        if !self.options.checks_the_model() {
            return Ok(false);
        }
        if self.mutes_rare_events(on)? {
            let course = Course { has_rare_events: true, ..Course::default() };
            return self.begin_again(on, course, Frame::default()).map(|()| true);
        }
        let is_exact = self.judgement().is_exact();
        let is_full = !self.is_digging() && self.room() == 0;
        // Spikes that there is no room for make the rows uneven, but are no noise to equalise.
        let is_cut_short = is_full && !is_exact && !self.examine(on)?.is_noise();
        if !is_exact && !is_cut_short && self.reframe(on)? {
            return Ok(true);
        }
        let examination = if is_exact { Examination::default() } else { self.examine(on)? };
        if self.split(&examination) {
            return Ok(true);
        }

        let may_dig = matches!(self.state.course.digging, Digging::No | Digging::Yes);
        if may_dig && !is_full && !is_exact && self.may_hide_spikes(&examination) {
            self.state.course.digging = Digging::Yes;
        } else if self.is_digging() {
            self.stop_digging(Digging::Exhausted);
        } else if !examination.is_noise() && self.state.frame.scales.is_some() {
            // Weights suit only noise.
            let course = Course { as_it_stands: true, ..Course::default() };
            self.begin_again(on, course, self.state.frame.with_scales(None))?;
        } else {
            return Ok(false);
        }
        self.state.course.review_is_due = false;
        Ok(true)
    }

    /// The check of the rest, which is made once for the same terms.
    fn examine(&mut self, on: &mut Observed) -> Result<Examination, Error> {
        if let Some(examination) = &self.examination {
            return Ok(examination.clone());
        }
        if self.options.start == Start::Unfolding && self.spectrum.is_none() && !self.is_digging() {
            self.unfold(on)?;
        }
        // A spike that is too weak for the floor is no fault of the noise.
        let floor = self.judgement().pooled_floor();
        let excused = self.spectrum.map_or(0.0, |spectrum| spectrum.strongest.min(floor).powi(2));
        let rest = NoisyRest { noise: &self.noise, spikes: &self.spikes(&self.state.terms) };
        let examination = self.roughly(on, |on, _| {
            let pause = |data: &mut dyn Data| self.pause(on.observer, data, Phase::Measuring);
            examine(on.data, rest, (&self.residual, excused), self.precision_of_check(), pause)
        })?;
        self.background = self.find_background(on)?;
        Ok(self.examination.insert(examination).clone())
    }

    /// `f32` will do for that check if its rounding is lost in the noise of any one cell, and the cells do
    /// not span too many powers of ten.
    fn precision_of_check(&self) -> Precision {
        let sd = self.judgement().pooled_variance().sqrt();
        let is_tame = self.state.frame.level == 1.0 && !has_heavy_tail(&self.noise, &self.residual);
        let is_lost = rounding_in(Precision::F32, &self.state.terms) < NEGLIGIBLE * sd;
        if is_tame && is_lost { Precision::F32 } else { Precision::F64 }
    }

    /// Whether terms that fail now might pass once the others are fitted too.
    fn may_hide_spikes(&self, examination: &Examination) -> bool {
        // The Gram matrix's sum of squares has a relative deviation of √8/n, which can hide anything.
        let is_too_small = (self.noise.side as f64) < 8_f64.sqrt() * margin();
        // Limits that the check cannot see, as on single cells, may still add up to the whole rest. But
        // to fit rare events would be to fit the noise.
        let (floor, energy) = (self.judgement().pooled_floor(), self.residual.energy());
        let is_large = |run: &Run| {
            let strength = self.framed(run).strength;
            strength.abs() > floor && self.options.max_rank as f64 * strength.powi(2) > energy
        };
        // As many equal spikes as dimensions give a Gram matrix that is too even for noise.
        !examination.is_noise()
            || examination.whole_gram.abs() > margin()
            || is_too_small
            || !self.state.course.has_rare_events && self.last_round().iter().any(is_large)
    }

    pub(super) fn last_round(&self) -> &[Run] {
        let count = self.state.last_round.unwrap_or(self.options.starts);
        &self.state.runs[self.state.runs.len().saturating_sub(count)..]
    }

    /// Offers two terms for each that curves as a merged pair does, or else a background that the terms have
    /// partly taken up. Says whether there is an offer.
    fn split(&mut self, examination: &Examination) -> bool {
        if self.state.course.split_was_tried || self.is_digging() {
            return false;
        }
        let (mut terms, mut halves) = (self.state.terms.clone(), Vec::new());
        for (term, under) in terms.iter_mut().zip(&examination.under_spikes) {
            let Some(Curvature { value, vector: w, score }) = &under.curvature else { continue };
            let turn = (value / term.strength).sqrt();
            // An offer has yet to pass the test, so half the margin will do.
            if !(*score > margin() / 2.0 && turn > 0.0) || halves.len() == self.room() {
                continue;
            }
            let half = |turn: f64| {
                let mut vector = term.vector.clone();
                add_scaled(&mut vector, turn, w);
                let strength =
                    term.strength / 2.0 * normalize(&mut vector).powi(self.order() as i32);
                Term { strength, vector, held: false, ..*term }
            };
            halves.push(Term { standing: Standing::New, ..half(-turn) });
            *term = half(turn);
        }
        if halves.is_empty() && self.room() > 0 {
            halves.extend(self.background.as_ref().and_then(Background::term));
        }
        if !halves.is_empty() {
            terms.append(&mut halves);
            self.state.pending = Some(Pending { terms, is_offer: true, refined: None });
            self.state.course.split_was_tried = true;
        }
        self.state.pending.is_some()
    }
}

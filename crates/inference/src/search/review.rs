//! The review of what the terms leave, which decides whether and how the search goes on.

use power_iter::Run;
use tensor_core::{Error, add_scaled, normalize};

use super::{Observed, Search};
use crate::{
    Course, Digging, Frame, Pending, Phase, Standing, Start, Term,
    chance::{NEGLIGIBLE, margin},
    frame::SetAside,
    noise::{
        Rest,
        equalise::{are_alike, equalise},
        flips::{Curvature, Examination, examine},
        wild,
    },
    options::PATIENCE,
};

impl Search<'_> {
    /// Sets the search a further task, and says whether there is one.
    pub(super) fn review(&mut self, on: &mut Observed) -> Result<bool, Error> {
        if !self.options.checks_the_model() {
            return Ok(false);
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
            // Weights suit only noise. Begin again without them.
            self.state.course = Course { as_it_stands: true, ..Course::default() };
            self.state.terms.clear();
            self.change_frame(on, self.state.frame.with_scales(None))?;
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
        let rest = Rest { noise: &self.noise, spikes: &self.spikes(&self.state.terms) };
        let pause =
            |data: &mut dyn tensor_core::Data| self.pause(on.observer, data, Phase::Measuring);
        let examination = examine(on.data, rest, (&self.residual, excused), pause)?;
        Ok(self.examination.insert(examination).clone())
    }

    /// Whether terms that fail now might pass once the others are fitted too.
    fn may_hide_spikes(&self, examination: &Examination) -> bool {
        // The Gram matrix's sum of squares has a relative deviation of √8/n, which can hide anything.
        let is_too_small = (self.noise.side as f64) < 8_f64.sqrt() * margin();
        // Limits that the check cannot see, as on single cells, may still add up to the whole rest.
        let (floor, energy) = (self.judgement().pooled_floor(), self.residual.energy());
        let is_large = |run: &Run| {
            let strength = self.framed(run).strength;
            strength.abs() > floor && self.options.max_rank as f64 * strength.powi(2) > energy
        };
        // As many equal spikes as dimensions give a Gram matrix that is too even for noise.
        !examination.is_noise()
            || examination.whole_gram.abs() > margin()
            || is_too_small
            || self.last_round().iter().any(is_large)
    }

    pub(super) fn last_round(&self) -> &[Run] {
        &self.state.runs[self.state.runs.len().saturating_sub(self.options.starts)..]
    }

    /// Offers two terms for each that curves as a merged pair does, and says whether one does.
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
        if !halves.is_empty() {
            terms.append(&mut halves);
            self.state.pending = Some(Pending { terms, is_offer: true, refined: None });
            self.state.course.split_was_tried = true;
        }
        self.state.pending.is_some()
    }

    /// Sets aside the wild cells of what the confirmed terms leave, and equalises the others. Says
    /// whether that is another frame than the present one.
    fn reframe(&mut self, on: &mut Observed) -> Result<bool, Error> {
        // Frames and terms are fitted to each other in turn, which need not come to rest.
        if self.state.course.framings >= PATIENCE {
            return Ok(false);
        }
        let mut frame = self.without_wild_cells(on)?;
        let may_equalise = self.noise.known.is_none()
            && self.options.intervals == crate::IntervalKind::Calibrated
            && !self.state.course.as_it_stands;
        if may_equalise {
            // A term that has only just failed may pass once it is spread evenly.
            let insists = !self.is_digging() && self.confirmed() < self.state.terms.len();
            let scales = equalise(&self.noise, (PATIENCE, insists), |scales| {
                self.measure_confirmed(on, &frame.with_scales(scales))
            })?;
            frame = frame.with_scales(scales.as_deref());
        }
        if self.is_like_present(&frame) {
            on.data.amend(self.state.frame.amendment(self.n()));
            self.state.course.framings = PATIENCE;
            return Ok(false);
        }
        self.state.course.framings += 1;
        self.change_frame(on, frame)?;
        self.settle_again(
            self.state.terms.iter().map(|term| Term { held: false, ..term.clone() }).collect(),
        );
        Ok(true)
    }

    fn is_like_present(&self, frame: &Frame) -> bool {
        let (present, sd) = (&self.state.frame, self.judgement().pooled_variance().sqrt());
        let is_same = |(old, new): (&SetAside, &SetAside)| {
            let scale: f64 = old.index.iter().map(|&i| present.scale(i)).product();
            old.index == new.index && scale * (old.filled - new.filled).abs() <= NEGLIGIBLE * sd
        };
        frame.scales.is_some() == present.scales.is_some()
            && are_alike(&self.noise, (0..self.n()).map(|i| frame.scale(i) / present.scale(i)))
            && frame.set_aside.len() == present.set_aside.len()
            && present.set_aside.iter().zip(&frame.set_aside).all(is_same)
    }

    fn change_frame(&mut self, on: &mut Observed, frame: Frame) -> Result<(), Error> {
        self.state.terms = self.terms_in(&frame, &self.state.terms);
        self.state.frame = frame;
        self.state.course.review_is_due = false;
        self.enter_frame(on.data)?;
        self.residual = on.data.residual(&self.spikes(&self.state.terms), self.model.missing)?;
        self.noise = self.noise_beside(&self.state.terms);
        Ok(())
    }

    /// `terms` of the present frame, as they are in `frame`.
    pub(super) fn terms_in<'t>(
        &self,
        frame: &Frame,
        terms: impl IntoIterator<Item = &'t Term>,
    ) -> Vec<Term> {
        let convert = |term: &Term| {
            let mut term = term.clone();
            self.state.frame.convert(frame, self.order(), &mut term.strength, &mut term.vector);
            term
        };
        terms.into_iter().map(convert).collect()
    }

    /// The confirmed terms, and what they leave in `frame`.
    fn measure_confirmed(
        &self,
        on: &mut Observed,
        frame: &Frame,
    ) -> Result<(tensor_core::Spikes, tensor_core::Residual), Error> {
        let terms =
            self.terms_in(frame, self.state.terms.iter().filter(|term| term.is_confirmed()));
        if *frame == self.state.frame && terms.len() == self.state.terms.len() {
            return Ok((self.spikes(&terms), self.residual.clone()));
        }
        on.data.amend(frame.amendment(self.n()));
        Ok((self.spikes(&terms), self.measure(on, &terms)?))
    }

    /// The present frame, with those cells set aside that are wild beside the confirmed terms.
    fn without_wild_cells(&self, on: &mut Observed) -> Result<Frame, Error> {
        let mut frame = Frame { set_aside: Vec::new(), ..self.state.frame.clone() };
        if self.state.frame.set_aside.is_empty()
            && !wild::has_heavy_tail(&self.noise, &self.residual)
        {
            return Ok(frame);
        }
        let confirmed: Vec<Term> =
            self.state.terms.iter().filter(|term| term.is_confirmed()).cloned().collect();
        on.data.amend(frame.amendment(self.n()));
        self.pause(on.observer, on.data, Phase::Measuring)?;
        let (cells, usual) =
            wild::find(on.data, Rest { noise: &self.noise, spikes: &self.spikes(&confirmed) })?;
        if cells.is_empty() {
            return Ok(frame);
        }
        on.data.amend(tensor_core::Amendment::default());
        let values = on.data.cells(&cells.concat())?;
        let fitted = self.terms_in(&Frame::default(), &confirmed);
        for (index, value) in cells.into_iter().zip(values) {
            let mut cell = SetAside { index, value, filled: 0.0 };
            cell.filled =
                fitted.iter().map(|term| term.strength * cell.product(&term.vector)).sum();
            frame.set_aside.push(cell);
        }
        // Cells on which a confirmed spike rests are its own, however they stand out.
        for Term { vector, .. } in &confirmed {
            if frame.share_set_aside(vector) > NEGLIGIBLE {
                let mean = (self.noise.side as f64).powi(-(self.order() as i32));
                frame.set_aside.retain(|cell| cell.product(vector).powi(2) < mean);
            }
        }
        if frame.level == 1.0 && usual < f64::from(f32::EPSILON) {
            frame.level = usual.powf(-1.0 / self.order() as f64);
        }
        Ok(frame)
    }
}

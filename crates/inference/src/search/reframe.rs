//! Changing the frame of a search: which cells are set aside, and how the coordinates are scaled.

use itertools::izip;
use power_iter::Deflated;
use tensor_core::{Amendment, Error, Operator, Residual, Vectors, dot};

use super::{Observed, Search};
use crate::{
    Course, Frame, IntervalKind, NoiseMoments, Phase, Term,
    chance::NEGLIGIBLE,
    frame::SetAside,
    noise::{
        Leverage, NoisyRest,
        equalise::{are_alike, equalise},
        skew, wild,
    },
    options::PATIENCE,
};

impl Search<'_> {
    /// Sets aside the wild cells of what the confirmed terms leave, and equalises the others. Says
    /// whether that is another frame than the present one.
    pub(super) fn reframe(&mut self, on: &mut Observed) -> Result<bool, Error> {
        // Frames and terms are fitted to each other in turn, which need not come to rest. A term that has
        // not passed counts as noise, and new scales would mute it.
        let Course { framings, has_rare_events, .. } = self.state.course;
        if framings >= PATIENCE || has_rare_events || self.confirmed() < self.state.terms.len() {
            return Ok(false);
        }
        let mut frame = self.without_wild_cells(on)?;
        let may_equalise = self.noise.known.is_none()
            && self.options.intervals == IntervalKind::Calibrated
            && !self.state.course.as_it_stands;
        if may_equalise {
            // The noise was absorbed in the present frame, whichever it is then measured in.
            let fitted = self.spikes(&self.state.terms);
            let leverage = Leverage::new(&self.noise, &fitted);
            let scales = equalise((&self.noise, &leverage), PATIENCE, |scales| {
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

    /// Whether the cells that the frame mutes or sets aside cancel a confirmed term. They are then the rare
    /// events of a skewed noise with mean zero, and the term is only the offset of its other cells.
    pub(super) fn mutes_rare_events(&self, on: &mut Observed) -> Result<bool, Error> {
        if self.state.frame == Frame::default() || self.confirmed() == 0 {
            return Ok(false);
        }
        let terms = self.terms_in(&Frame::default(), &self.confirmed_terms());
        let (spikes, missing) = (&self.spikes(&terms), self.model.missing);
        let (framed, mut images) = (on.data.amend(Amendment::default()), Vectors::default());
        let residual = self.measure(on, &terms)?;
        Deflated { operator: on.data, spikes, missing }.apply(&spikes.vectors, &mut images)?;
        on.data.amend(framed);
        let mut each = izip!(spikes.iter(), images.iter(), residual.variances.iter());
        Ok(each.any(|((strength, u), image, variances)| {
            let variance = self.noise.coherence() * NoiseMoments::of(variances, u, 0.0).along;
            skew::cancels(
                dot(u, image),
                variance,
                strength * missing.observed_share(u, self.order()),
            )
        }))
    }

    /// Begins the search again on this `course`, in a `frame` that mutes less.
    pub(super) fn begin_again(
        &mut self,
        on: &mut Observed,
        course: Course,
        frame: Frame,
    ) -> Result<(), Error> {
        self.state.course = course;
        self.state.terms.clear();
        self.change_frame(on, frame)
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

    /// What the confirmed terms leave in `frame`.
    fn measure_confirmed(&self, on: &mut Observed, frame: &Frame) -> Result<Residual, Error> {
        let terms = self.terms_in(frame, &self.state.terms);
        if *frame == self.state.frame {
            return Ok(self.residual.clone());
        }
        on.data.amend(frame.amendment(self.n()));
        self.measure(on, &terms)
    }

    /// The present frame, with those cells set aside that are wild beside the confirmed terms.
    fn without_wild_cells(&self, on: &mut Observed) -> Result<Frame, Error> {
        let mut frame = Frame { set_aside: Vec::new(), ..self.state.frame.clone() };
        if self.state.frame.set_aside.is_empty()
            && !wild::has_heavy_tail(&self.noise, &self.residual)
        {
            return Ok(frame);
        }
        let confirmed = &self.state.terms;
        let mut find = |frame: &Frame| {
            on.data.amend(frame.amendment(self.n()));
            self.pause(on.observer, on.data, Phase::Measuring)?;
            let spikes = &self.spikes(&self.terms_in(frame, confirmed));
            wild::find(on.data, NoisyRest { noise: &self.noise, spikes })
        };
        let (mut cells, mut usual) = find(&frame)?;
        // Scales can mute a wild cell, whose gap the fit without them had blurred.
        if cells.is_empty() && frame.scales.is_some() {
            (cells, usual) = find(&frame.with_scales(None))?;
        }
        if cells.is_empty() {
            return Ok(frame);
        }
        on.data.amend(Amendment::default());
        let values = on.data.cells(&cells.concat())?;
        let fitted = self.terms_in(&Frame::default(), confirmed);
        for (index, value) in cells.into_iter().zip(values) {
            let mut cell = SetAside { index, value, filled: 0.0 };
            cell.filled =
                fitted.iter().map(|term| term.strength * cell.product(&term.vector)).sum();
            frame.set_aside.push(cell);
        }
        // Cells on which a confirmed spike rests are its own, however they stand out.
        for Term { vector, .. } in confirmed {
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

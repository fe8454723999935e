//! Changing the frame of a search: which cells are set aside, and how the coordinates are scaled.

use power_iter::Deflated;
use tensor_core::{Amendment, Error, Operator, Residual, Vectors, dot};

use super::{Observed, Search};
use crate::{
    Frame, IntervalKind, Phase, Term,
    chance::NEGLIGIBLE,
    frame::SetAside,
    noise::{
        Leverage, Rest,
        equalise::{are_alike, equalise},
        wild,
    },
    options::PATIENCE,
};

impl Search<'_> {
    /// Sets aside the wild cells of what the confirmed terms leave, and equalises the others. Says
    /// whether that is another frame than the present one.
    pub(super) fn reframe(&mut self, on: &mut Observed) -> Result<bool, Error> {
        // Frames and terms are fitted to each other in turn, which need not come to rest. A term that has
        // not passed counts as noise, and new scales would mute it.
        if self.state.course.framings >= PATIENCE || self.confirmed() < self.state.terms.len() {
            return Ok(false);
        }
        // Weights would mute the rare events of a skewed noise, just as setting them aside would.
        let without_wild = self.without_wild_cells(on)?;
        let is_skewed = without_wild.is_none();
        self.state.course.has_rare_events = is_skewed;
        let mut frame = without_wild.unwrap_or_default();
        let may_equalise = !is_skewed
            && self.noise.known.is_none()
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

    pub(super) fn change_frame(&mut self, on: &mut Observed, frame: Frame) -> Result<(), Error> {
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

    /// The present frame, with those cells set aside that are wild beside the confirmed terms; or
    /// `None` if such cells only balance the others.
    fn without_wild_cells(&self, on: &mut Observed) -> Result<Option<Frame>, Error> {
        let mut frame = Frame { set_aside: Vec::new(), ..self.state.frame.clone() };
        if self.state.frame.set_aside.is_empty()
            && !wild::has_heavy_tail(&self.noise, &self.residual)
        {
            return Ok(Some(frame));
        }
        let confirmed = &self.state.terms;
        on.data.amend(frame.amendment(self.n()));
        self.pause(on.observer, on.data, Phase::Measuring)?;
        let (cells, usual) =
            wild::find(on.data, Rest { noise: &self.noise, spikes: &self.spikes(confirmed) })?;
        if cells.is_empty() {
            return Ok(Some(frame));
        }
        let ones =
            Vectors::from_flat(self.n(), (0..self.n()).map(|i| frame.scale(i).recip()).collect());
        let mut sums = Vectors::default();
        let (spikes, missing) = (&self.spikes(confirmed), self.model.missing);
        Deflated { operator: &mut self.stepping(on.data, false), spikes, missing }
            .apply(&ones, &mut sums)?;
        on.data.amend(Amendment::default());
        let values = on.data.cells(&cells.concat())?;
        let fitted = self.terms_in(&Frame::default(), confirmed);
        for (index, value) in cells.into_iter().zip(values) {
            let mut cell = SetAside { index, value, filled: 0.0 };
            cell.filled =
                fitted.iter().map(|term| term.strength * cell.product(&term.vector)).sum();
            frame.set_aside.push(cell);
        }
        if frame.balances(dot(&sums[0], &ones[0]), self.model.structure.symmetric) {
            return Ok(None);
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
        Ok(Some(frame))
    }
}

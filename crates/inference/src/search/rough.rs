//! Looking for spikes in a rough copy of the tensor, where the storage keeps one.
//!
//! The copy serves the unfolding, the runs and the check of the rest. Every term is refined, measured
//! and tested on the tensor itself.

use tensor_core::{Amendment, Error};

use super::{Observed, Search};
use crate::{Frame, chance::NEGLIGIBLE};

impl Search<'_> {
    /// Does some `work` on the rough copy, if its errors are negligible beside what the terms leave. The
    /// work is told how far that moves an image, which is 0 on the tensor itself.
    pub(super) fn roughly<T>(
        &self,
        on: &mut Observed,
        work: impl FnOnce(&mut Observed, f64) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // Digging keeps terms as their runs left them.
        let may_be_rough = self.options.may_look_roughly()
            && self.state.frame == Frame::default()
            && !self.is_digging();
        let share = if may_be_rough { on.data.roughness(&self.residual)? } else { f64::INFINITY };
        if share.sqrt() > NEGLIGIBLE {
            return work(on, 0.0);
        }
        let before = on.data.amend(Amendment { rough: true, ..Amendment::default() });
        let outcome = work(on, share.sqrt() * self.judgement().image_noise());
        on.data.amend(before);
        outcome
    }
}

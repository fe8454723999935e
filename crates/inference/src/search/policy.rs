//! How far a search goes, and how exactly: its limits, floors and tolerances.

use power_iter::{Settings, Shift};

use super::Search;
use crate::{Options, Start, default_tolerance, terms::Terms};

/// A spike's distance from its limit can be a few times its residual.
const GHOST_MARGIN: f64 = 4.0;
/// A residual of this many roundings can always be reached.
const LEAST_TOLERANCE: f64 = 8.0;

impl Search {
    /// How many more spikes to look for. Only the others can confirm a `provisional` one.
    pub(super) fn room(&self, provisional: bool) -> usize {
        let Options { rank, max_rank, ref start, .. } = self.options;
        // The intervals of a matrix's spike depend on all the others, asked for or not.
        let needs_all = self.noise.order == 2 && *start == Start::Unfolding
            || provisional
            || self.confirmed.is_some();
        let at_least = if needs_all { max_rank } else { 0 };
        rank.map_or(max_rank, |rank| rank.max(at_least)).saturating_sub(self.found())
    }

    /// The |λ| that a further spike would have to exceed.
    pub(crate) fn pooled_floor(&self) -> f64 {
        let noise = self.noise.pooled_floor(self.found.residual.energy(), self.found());
        noise.max(self.ghost_floor(&self.found))
    }

    /// The |λ| of the ghosts that the numerical error of `terms` could leave, once in each mode.
    pub(super) fn ghost_floor(&self, terms: &Terms) -> f64 {
        GHOST_MARGIN * self.noise.order as f64 * terms.error(self.precision.epsilon())
    }

    /// Whether the data may be tested for missing cells and wild entries. Filling in the former takes
    /// a refinement, which counted steps leave no room for.
    pub(super) fn is_wary(&self) -> bool {
        !self.options.independent && self.tolerance() > 0.0
    }

    pub(super) fn needs_residual(&self) -> bool {
        !self.noise.is_known() || self.options.start == Start::Unfolding || self.is_wary()
    }

    /// The tolerance in use: that of the options, raised to what the precision can reach.
    pub fn tolerance(&self) -> f64 {
        match self.options.tolerance {
            Some(0.0) => 0.0,
            Some(asked) => asked.max(LEAST_TOLERANCE * self.precision.epsilon()),
            None => default_tolerance(self.precision),
        }
    }

    /// The settings of an iteration from whose images `terms` are taken out.
    pub(super) fn settings(&self, terms: &Terms) -> Settings {
        let shift = match self.noise.structure.symmetric {
            _ if !self.options.shift || self.tolerance() == 0.0 => Shift::None,
            true => Shift::Outward,
            // What spikes that overlap leave of each other can make the plain step cycle.
            false if self.found() > 0 => Shift::Damped,
            false => Shift::None,
        };
        Settings {
            max_iterations: self.options.max_iterations,
            tolerance: self.tolerance(),
            resolution: terms.rounding(self.precision.epsilon()),
            shift,
        }
    }
}

//! The axes of a grid, and its cells in words.

use itertools::Itertools;
use jobs::{
    Method, Noise,
    studies::{Cell, Grid},
};

use super::text::{plural, power_of_ten};

/// A setting that a grid can vary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    Sweep,
    Overlap,
    Side,
    Budget,
    Starts,
    Noise,
    Method,
    Init,
}

impl Setting {
    /// Those that have several values in `grid`: first the numbers, in the order in which they claim
    /// a figure's horizontal axis.
    pub(crate) fn varied(grid: &Grid) -> Vec<Self> {
        let lengths = [
            (Self::Sweep, grid.sweep.len()),
            (Self::Overlap, grid.overlap.len()),
            (Self::Side, grid.n.len()),
            (Self::Budget, grid.max_iter.len()),
            (Self::Starts, grid.starts.len()),
            (Self::Noise, grid.noise.len()),
            (Self::Method, grid.method.len()),
            (Self::Init, grid.init.len()),
        ];
        lengths.into_iter().filter(|axis| axis.1 > 1).map(|axis| axis.0).collect()
    }

    pub(crate) fn is_number(self) -> bool {
        !matches!(self, Self::Noise | Self::Method | Self::Init)
    }

    /// Whether it is a part of a cell's variant.
    pub(crate) fn is_compared(self) -> bool {
        self == Self::Starts || !self.is_number()
    }

    /// Its value in `cell`, or the place of that among its kind.
    pub(crate) fn value(self, cell: &Cell) -> f64 {
        match self {
            Self::Sweep => cell.sweep,
            Self::Overlap => cell.overlap.unwrap_or(0.0),
            Self::Side => cell.n as f64,
            Self::Budget => cell.max_iter as f64,
            Self::Starts => cell.variant.starts as f64,
            Self::Noise => f64::from(cell.variant.noise as u8),
            Self::Method => f64::from(cell.variant.method as u8),
            Self::Init => f64::from(cell.variant.init as u8),
        }
    }

    pub(crate) fn label(self, cell: &Cell) -> String {
        let value = self.value(cell);
        match self {
            Self::Sweep => format!("sweep {value}"),
            Self::Overlap => format!("overlap {value}"),
            Self::Side => side_label(cell.n),
            Self::Budget => plural(cell.max_iter, "step"),
            Self::Starts => plural(cell.variant.starts, "start"),
            Self::Noise => match cell.variant.noise {
                Noise::Iid => "i.i.d. noise".to_owned(),
                Noise::Symmetric => "symmetric noise".to_owned(),
            },
            Self::Method => match cell.variant.method {
                Method::Amp => "AMP".to_owned(),
                method => method.name().to_owned(),
            },
            Self::Init => format!("{} start", cell.variant.init.name()),
        }
    }
}

/// `n = 600`, `n = 10⁶`.
pub(crate) fn side_label(n: u64) -> String {
    let is_round = n >= 1000 && n.is_multiple_of(10u64.pow(n.ilog10()));
    format!("n = {}", if is_round { power_of_ten(n as f64) } else { n.to_string() })
}

/// What `settings` are in `cell`.
pub(crate) fn label(settings: &[Setting], cell: &Cell) -> String {
    settings.iter().map(|setting| setting.label(cell)).join(", ")
}

/// The parts of a variant that `grid` compares.
pub(crate) fn compared(grid: &Grid) -> Vec<Setting> {
    Setting::varied(grid).into_iter().filter(|setting| setting.is_compared()).rev().collect()
}

/// What names a threshold beside its n. The budget always does, as a threshold belongs to it.
pub(crate) fn of_threshold(grid: &Grid) -> Vec<Setting> {
    let overlap = (!grid.overlap.is_empty()).then_some(Setting::Overlap);
    compared(grid).into_iter().chain(overlap).chain([Setting::Budget]).collect()
}

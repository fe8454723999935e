//! The range of an axis, and the labels of its ticks.

use std::sync::Arc;

use kuva::render::{layout::TickFormat, render_utils::compute_tick_step};

use crate::report::text::power_of_ten;

/// About this many ticks on an axis.
pub(super) const TICKS: usize = 6;
/// The share of an axis that is left free beyond the data at each end.
const MARGIN: f64 = 0.04;
/// The widest logarithmic axis, a little within the range of an `f64`.
const MAX_DECADES: f64 = 305.0;
/// The most labels on a logarithmic axis.
const MAX_DECADE_LABELS: i32 = 9;
/// The most ticks on an axis of whole numbers.
const MAX_WHOLE_TICKS: f64 = 8.0;
/// Ticks are round numbers: they have no more digits than this, beyond those that all share.
const TICK_DIGITS: usize = 4;

/// One axis of a panel.
#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub(super) label: String,
    pub(super) logarithmic: bool,
    whole: bool,
    range: Option<(f64, f64)>,
    /// Values that are shown even if the data do not reach them.
    included: Vec<f64>,
}

impl Axis {
    pub(crate) fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            logarithmic: false,
            whole: false,
            range: None,
            included: Vec::new(),
        }
    }

    /// A linear axis with ticks only at whole numbers.
    pub(crate) fn counting(label: impl Into<String>) -> Self {
        Self { whole: true, ..Self::linear(label) }
    }

    pub(crate) fn log(label: impl Into<String>) -> Self {
        Self { logarithmic: true, ..Self::linear(label) }
    }

    /// Shows this range instead of that of the data.
    pub(crate) fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// Shows these values too.
    pub(crate) fn including(self, values: &[f64]) -> Self {
        Self { included: values.to_vec(), ..self }
    }

    pub(super) fn shows(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.logarithmic)
    }

    /// The scale that holds `values`.
    pub(super) fn scale(&self, values: impl Iterator<Item = f64>) -> Scale {
        let position = |value: f64| if self.logarithmic { value.log10() } else { value };
        let values = values.chain(self.included.iter().copied());
        let shown = values.filter(|&value| self.shows(value)).map(|value| (value, value));
        let data = || shown.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = self.range.or_else(data).unwrap_or((1.0, 1.0));
        let (low, high) = (position(low), position(high));
        let margin =
            if high > low { MARGIN * (high - low) } else { 0.5f64.max(MARGIN * low.abs()) };
        if !self.logarithmic {
            let (low, high) = (low - margin, high + margin);
            let format = TickFormat::Custom(Arc::new(move |tick| plain(tick, high - low)));
            let round =
                (0..).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10f64.powi(power)));
            let mut steps = round.skip_while(|step| high - low > MAX_WHOLE_TICKS * step);
            return Scale {
                unit: 1.0,
                low,
                high,
                step: steps.next().filter(|_| self.whole),
                format,
            };
        }
        // kuva's search for ticks never ends if an end, or their ratio, overflows.
        let high = (high + margin.min(1.0)).min(MAX_DECADES);
        let low =
            (low - margin.min(1.0)).max(high.max(0.0) - MAX_DECADES).min(high - margin.min(1.0));
        // kuva's logarithmic axes end at 1e-10, so they are drawn in units of their lowest decade.
        let unit = 10f64.powf(low.floor());
        let (low, high) = (low - low.floor(), high - low.floor());
        let (first, last) = (10f64.powf(low), 10f64.powf(high));
        if high - low < 1.0 {
            // Less than a decade has too few of the usual ticks, so they are spaced evenly.
            let step = Some(compute_tick_step(first, last, TICKS));
            let label = move |tick| plain(tick * unit, (last - first) * unit);
            return Scale {
                unit,
                low: first,
                high: last,
                step,
                format: TickFormat::Custom(Arc::new(label)),
            };
        }
        let every = high as i32 / MAX_DECADE_LABELS + 1;
        let format = TickFormat::Custom(Arc::new(move |tick| match tick * unit {
            value if (value.log10().round() as i32) % every != 0 => String::new(),
            value if high <= 3.0 && (1e-3..1e4).contains(&value) => plain(value, value),
            value => power_of_ten(value),
        }));
        Scale { unit, low: first, high: last, step: None, format }
    }
}

/// An axis as kuva is told of it, in multiples of `unit`.
pub(super) struct Scale {
    pub unit: f64,
    pub low: f64,
    pub high: f64,
    pub step: Option<f64>,
    pub format: TickFormat,
}

/// The label of a tick on an axis of this `span`, with all of its digits but those of rounding.
fn plain(tick: f64, span: f64) -> String {
    let digits = TICK_DIGITS + (tick.abs() / span).log10().max(0.0) as usize;
    let text = match format!("{tick:.digits$e}").parse().unwrap_or(tick) {
        tick if tick.abs() < span * 1e-6 => "0".to_owned(),
        tick if (1e-4..1e6).contains(&tick.abs()) => tick.to_string(),
        tick => format!("{tick:e}"),
    };
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_keep_their_digits() {
        assert_eq!(
            [0.9525, -0.1 - 0.2, 2e-17].map(|tick| plain(tick, 0.01)),
            ["0.9525", "−0.3", "0"]
        );
    }
}

//! The paper's Table 1, and how it is judged against ours.

use inference::Level;
use serde::Serialize;

use crate::Summary;

/// The sides of Table 1.
pub const TABLE_SIDES: [u64; 6] = [50, 100, 200, 400, 600, 800];
/// The trials behind each column of Table 1.
pub(super) const TABLE_TRIALS: u64 = 1000;

/// What a row of Table 1 counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The spike's share of the recoveries.
    Weight,
    /// The coverage of the paper's interval for β.
    CoverageBeta,
    /// The coverage of the paper's interval for <a,v>.
    CoverageFunctional,
}

/// Table 1 as printed: for each quantity and spike, its values at [`TABLE_SIDES`].
const TABLE: [(Quantity, usize, [f64; 6]); 6] = [
    (Quantity::Weight, 0, [0.405, 0.399, 0.421, 0.381, 0.422, 0.401]),
    (Quantity::Weight, 1, [0.595, 0.579, 0.601, 0.619, 0.578, 0.599]),
    (Quantity::CoverageBeta, 0, [0.9136, 0.9223, 0.9596, 0.9291, 0.9313, 0.9551]),
    (Quantity::CoverageFunctional, 0, [0.9680, 0.9499, 0.9572, 0.9580, 0.9668, 0.9526]),
    (Quantity::CoverageBeta, 1, [0.9462, 0.9334, 0.9430, 0.9612, 0.9602, 0.9599]),
    (Quantity::CoverageFunctional, 1, [0.9445, 0.9434, 0.94819, 0.9677, 0.9533, 0.9549]),
];

/// An entry of Table 1, beside ours.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    /// What is counted.
    pub quantity: Quantity,
    /// The spike, from 0.
    pub spike: usize,
    /// The side of the tensor.
    pub n: u64,
    /// The paper's value.
    pub paper: f64,
    /// Ours, from as many trials.
    pub ours: Option<f64>,
    /// Ours, from twenty times as many tensor-free trials.
    pub precise: Option<f64>,
    /// The paper's value less the precise one, in standard errors of that difference.
    pub z: Option<f64>,
    /// Whether that is within the sampling error, at the 95% level.
    pub agrees: Option<bool>,
}

/// `ours` and `precise` have a row for each side and spike.
pub(super) fn compare(ours: &[Summary], precise: &[Summary]) -> Vec<Comparison> {
    let entry = |quantity, spike: usize, column: usize, paper: f64| {
        let rate = |rows: &[Summary]| match quantity {
            Quantity::Weight => rows[2 * column + spike].recoveries,
            Quantity::CoverageBeta => rows[2 * column + spike].coverage.beta_paper,
            Quantity::CoverageFunctional => rows[2 * column + spike].coverage.functional_paper,
        };
        // The paper's rate rests on the same share of its trials as ours does.
        let (reference, trials) = (rate(precise), precise[0].trials as f64);
        let z = reference.share().map(|p| {
            let variance = p * (1.0 - p) / reference.trials as f64;
            (paper - p) / (variance * (1.0 + trials / TABLE_TRIALS as f64)).sqrt()
        });
        let z = z.filter(|z| z.is_finite());
        let agrees = z.map(|z| z.abs() <= Level::default().quantile());
        let (n, ours, precise) = (TABLE_SIDES[column], rate(ours).share(), reference.share());
        Comparison { quantity, spike, n, paper, ours, precise, z, agrees }
    };
    let row = |(quantity, spike, values): (Quantity, usize, [f64; 6])| {
        (0..values.len()).map(move |column| entry(quantity, spike, column, values[column]))
    };
    TABLE.into_iter().flat_map(row).collect()
}

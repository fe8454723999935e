//! A growing matrix, cut into panels of a few rows so that its products are plain SIMD sums.

use std::array::from_fn;

/// The rows of a panel: one AVX-512 vector, or two of AVX2.
pub(super) const HEIGHT: usize = 8;

/// A value for each row of a panel.
pub(super) type Lanes = [f64; HEIGHT];

/// Aligned, so that no load spans two cache lines.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Column(pub(super) Lanes);

/// Each panel holds only the columns that were given to it, so a triangle takes half the room.
#[derive(Debug, Clone, Default)]
pub(super) struct Panels(Vec<Vec<Column>>);

impl Panels {
    /// Empties the matrix, and keeps its memory.
    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// The columns of panel `index`.
    #[inline(always)]
    pub(super) fn panel(&self, index: usize) -> &[Column] {
        self.0.get(index).map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    fn panel_mut(&mut self, index: usize) -> &mut Vec<Column> {
        if self.0.len() <= index {
            self.0.resize_with(index + 1, Vec::new);
        }
        &mut self.0[index]
    }

    /// Sets row `row`, which is no shorter than those above it.
    #[inline(always)]
    pub(super) fn set_row(&mut self, row: usize, values: &[f64]) {
        let panel = self.panel_mut(row / HEIGHT);
        panel.resize(values.len(), Column::default());
        panel.iter_mut().zip(values).for_each(|(column, &value)| column.0[row % HEIGHT] = value);
    }

    /// Appends a column, no shorter than those before it, to the panels that it reaches.
    #[inline(always)]
    pub(super) fn push_column(&mut self, values: &[f64]) {
        let (whole, rest) = values.as_chunks();
        for (index, lanes) in whole.iter().enumerate() {
            self.panel_mut(index).push(Column(*lanes));
        }
        if !rest.is_empty() {
            let lanes = from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
            self.panel_mut(whole.len()).push(Column(lanes));
        }
    }
}

/// The products of a panel with `N` vectors at least as long, in one pass.
#[inline(always)]
pub(super) fn products<const N: usize>(panel: &[Column], vectors: [&[f64]; N]) -> [Lanes; N] {
    // Odd and even columns are summed apart, to hide the latency of addition.
    let (pairs, last) = panel.as_chunks::<2>();
    let weights = vectors.map(|vector| &vector.as_chunks::<2>().0[..pairs.len()]);
    let (mut even, mut odd) = ([[0.0; HEIGHT]; N], [[0.0; HEIGHT]; N]);
    for (index, [first, second]) in pairs.iter().enumerate() {
        for vector in 0..N {
            add_scaled(&mut even[vector], weights[vector][index][0], &first.0);
            add_scaled(&mut odd[vector], weights[vector][index][1], &second.0);
        }
    }
    for vector in 0..N {
        if let [last] = last {
            add_scaled(&mut even[vector], vectors[vector][panel.len() - 1], &last.0);
        }
        add_scaled(&mut even[vector], 1.0, &odd[vector]);
    }
    even
}

/// sum += factor x.
#[inline(always)]
pub(super) fn add_scaled(sum: &mut Lanes, factor: f64, x: &Lanes) {
    for lane in 0..HEIGHT {
        sum[lane] += factor * x[lane];
    }
}

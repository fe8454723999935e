//! The entries of a folded row that make up one fibre.
//!
//! Those before the last index of the fibre's tuple lie far apart. But next to each lie those of the
//! following fibres, so a few fibres are gathered for the price of one.

use bytemuck::Pod;

use crate::{Columns, Indices};

/// The fibres that are gathered together.
const GROUP: usize = 4;

pub(super) struct Gathered<'a, E> {
    columns: &'a Columns,
    row: &'a [E],
    /// The tuple of the group's first fibre, and the group's entries before the last index of that.
    first: Indices,
    group: Vec<[E; GROUP]>,
    fibre: Vec<E>,
}

impl<'a, E: Pod> Gathered<'a, E> {
    pub(super) fn new(columns: &'a Columns, row: &'a [E]) -> Self {
        let (group, fibre) = (Vec::new(), vec![E::zeroed(); columns.n()]);
        Self { columns, row, first: Indices::new(), group, fibre }
    }

    /// For each index j, the entry in the column of j and the sorted `tuple`.
    #[inline(always)]
    pub(super) fn fibre(&mut self, tuple: &[usize]) -> &[E] {
        let (row, n) = (self.row, self.columns.n());
        let Some(&last) = tuple.last() else { return &row[..n] };
        let shared = self.copy_from_group(tuple);
        let fibre = &mut self.fibre[..];
        self.columns.insertions(tuple, shared..last, |j, column| fibre[j] = row[column]);
        let repeated: Indices = tuple.iter().copied().chain([last]).collect();
        fibre[last..].copy_from_slice(&row[self.columns.position(&repeated)..][..n - last]);
        fibre
    }

    /// Writes the first entries of the fibre at `tuple`, from a new group if need be. Returns their number.
    #[inline(always)]
    fn copy_from_group(&mut self, tuple: &[usize]) -> usize {
        let (row, prefix) = (self.row, tuple.len() - 1);
        let last = tuple[prefix];
        let is_held =
            self.first.last().is_some_and(|&first| (first..first + GROUP).contains(&last))
                && self.first.iter().zip(&tuple[..prefix]).all(|(a, b)| a == b);
        if !is_held {
            if last + GROUP > self.columns.n() {
                return 0;
            }
            self.first = tuple.iter().copied().collect();
            self.group.resize(last, [E::zeroed(); GROUP]);
            let group = &mut self.group[..];
            self.columns.insertions(tuple, 0..last, |j, column| {
                group[j].copy_from_slice(&row[column..column + GROUP]);
            });
        }
        // A constant place lets the compiler pick it out of whole registers.
        match last - self.first[prefix] {
            0 => self.copy_place::<0>(),
            1 => self.copy_place::<1>(),
            2 => self.copy_place::<2>(),
            _ => self.copy_place::<3>(),
        }
        self.group.len()
    }

    #[inline(always)]
    fn copy_place<const PLACE: usize>(&mut self) {
        self.fibre.iter_mut().zip(&self.group).for_each(|(entry, group)| *entry = group[PLACE]);
    }
}

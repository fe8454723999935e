//! Rows of fields, before it is known which of them are nodes.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{
    EdgeList, EdgeProblem,
    names::{Index, Names},
};
use crate::text::fields::{Dialect, line_number, lines, pieces};

/// A field below this is that whole number. From here on, fields count the words.
const WORD: u32 = 1 << 31;

/// Rows of any lengths. Whole numbers, the usual names of nodes, need no look-up.
#[derive(Default)]
pub(super) struct Rows {
    pub(super) fields: Vec<u32>,
    pub(super) ends: Vec<usize>,
    words: Index,
}

impl Rows {
    /// Parses `body`, which is the end of `text`. Empty fields are a spreadsheet's padding.
    pub(super) fn parse(text: &[u8], body: &[u8], dialect: Dialect) -> Result<Self, EdgeProblem> {
        let parse = |piece| {
            let mut rows = Self::default();
            for line in lines(piece).filter_map(|line| dialect.content(line)) {
                for field in dialect.fields(line).filter(|field| !field.is_empty()) {
                    let field = rows.field(&field);
                    rows.fields
                        .push(field.ok_or_else(|| EdgeProblem::Encoding(line_number(text, line)))?);
                }
                rows.end_row();
            }
            Ok(rows)
        };
        let pieces = pieces(body, body.len() / rayon::current_num_threads());
        let mut parts = pieces.into_par_iter().map(parse).collect::<Vec<_>>().into_iter();
        let first = parts.next().unwrap_or_else(|| Ok(Self::default()))?;
        parts.try_fold(first, |all, part| Ok(all.joined(part?)))
    }

    fn joined(mut self, other: Self) -> Self {
        let words: Vec<u32> = other.words.names.iter().map(|word| self.name(word)).collect();
        let offset = self.fields.len();
        let renumbered =
            |&field: &u32| field.checked_sub(WORD).map_or(field, |w| words[w as usize]);
        self.fields.extend(other.fields.iter().map(renumbered));
        self.ends.extend(other.ends.iter().map(|end| end + offset));
        self
    }

    #[inline]
    fn field(&mut self, text: &[u8]) -> Option<u32> {
        whole_number(text).or_else(|| Some(WORD + self.words.number(text)?))
    }

    /// The field of a name.
    pub(super) fn name(&mut self, name: &str) -> u32 {
        self.field(name.as_bytes()).expect("a str is UTF-8")
    }

    pub(super) fn end_row(&mut self) {
        self.ends.push(self.fields.len());
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u32]> + Clone {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.fields[start..end])
    }

    pub(super) fn is_word(field: u32) -> bool {
        field >= WORD
    }

    pub(super) fn text(&self, field: u32) -> Cow<'_, str> {
        let word = field.checked_sub(WORD).map(|word| &self.words.names[word as usize]);
        word.map_or_else(|| field.to_string().into(), Cow::from)
    }

    pub(super) fn value(&self, field: u32) -> Option<f64> {
        if Self::is_word(field) { self.text(field).parse().ok() } else { Some(field.into()) }
    }

    /// Takes the last field off each row, as its weight.
    pub(super) fn take_weights(&mut self) -> Result<Vec<f64>, EdgeProblem> {
        let weight = |(row, edge): (&[u32], usize)| {
            let last = row.last().copied();
            let weight = last.and_then(|last| self.value(last)).filter(|_| row.len() > 1);
            let text = || last.map(|last| self.text(last).into()).unwrap_or_default();
            let weight = weight.filter(|weight| (0.0..f64::INFINITY).contains(weight));
            weight.ok_or_else(|| EdgeProblem::Weight { edge, text: text() })
        };
        let weights: Vec<f64> = self.iter().zip(1..).map(weight).collect::<Result<_, _>>()?;
        if self.ends_in_total(&weights) {
            return Err(EdgeProblem::Total);
        }
        let (mut start, mut kept) = (0, 0);
        for end in &mut self.ends {
            self.fields.copy_within(start..*end - 1, kept);
            kept += *end - 1 - start;
            (start, *end) = (*end, kept);
        }
        self.fields.truncate(kept);
        Ok(weights)
    }

    /// Whether the last row is a spreadsheet's total: a word of its own, and the sum of the other `weights`.
    fn ends_in_total(&self, weights: &[f64]) -> bool {
        let ([others @ .., last], [_, _, .., start, _]) = (weights, &self.ends[..]) else {
            return false;
        };
        // The total may have been rounded for display.
        let is_sum = *last > 0.0 && (others.iter().sum::<f64>() - last).abs() <= 1e-3 * last;
        let label = self.fields[*start];
        is_sum && Self::is_word(label) && !self.fields[..*start].contains(&label)
    }

    /// Takes each row's first field as the name of an edge, and joins the rows of one edge. Returns
    /// the fields that name the edges, in the order in which they first appear.
    pub(super) fn join_by_label(&mut self) -> Vec<u32> {
        let (mut numbers, mut labels) = (hashbrown::HashTable::<u32>::new(), Vec::<u32>::new());
        let hash = |label: u32| xxhash_rust::xxh3::xxh3_64(&label.to_le_bytes());
        let (mut edges, mut places) = (Vec::with_capacity(self.ends.len()), Vec::new());
        for (&label, members) in self.iter().filter_map(<[u32]>::split_first) {
            let known = |&edge: &u32| labels[edge as usize];
            let entry = numbers.entry(hash(label), |e| known(e) == label, |e| hash(known(e)));
            let edge = *entry.or_insert(labels.len() as u32).get() as usize;
            if edge == labels.len() {
                labels.push(label);
                places.push(0);
            }
            places[edge] += members.len();
            edges.push(edge as u32);
        }
        let total = places.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut fields = vec![0; total];
        for ((_, members), edge) in self.iter().filter_map(<[u32]>::split_first).zip(edges) {
            let place = &mut places[edge as usize];
            fields[*place..][..members.len()].copy_from_slice(members);
            *place += members.len();
        }
        (self.fields, self.ends) = (fields, places);
        labels
    }

    /// The rows as edges. Their nodes, with any `isolated` ones, are numbered: first the whole
    /// numbers in order, and then the words as they first appear.
    pub(super) fn into_edges(mut self, labels: Option<&[u32]>, isolated: &[u32]) -> EdgeList {
        let all = || self.fields.iter().chain(isolated).copied();
        let largest = all().filter(|&field| field < WORD).max().map_or(0, |n| n as usize + 1);
        // A table with a slot for each number, unless they lie too far apart for that.
        let is_dense = largest <= 2 * self.fields.len() + (1 << 16);
        let mut sparse: Vec<u32> = Vec::new();
        if !is_dense {
            sparse.extend(all().filter(|&field| field < WORD));
            sparse.par_sort_unstable();
            sparse.dedup();
        }
        let numbers = if is_dense { largest } else { sparse.len() };
        let slot = |field: u32| match field.checked_sub(WORD) {
            Some(word) => numbers + word as usize,
            None if is_dense => field as usize,
            None => sparse.partition_point(|&number| number < field),
        };
        let mut slots = vec![0u32; numbers + self.words.names.count()];
        all().for_each(|field| slots[slot(field)] = 1);
        let mut nodes = Names::default();
        for (place, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| **slot == 1) {
            *slot = nodes.count() as u32;
            match place.checked_sub(numbers) {
                Some(word) => nodes.push(&self.words.names[word]),
                None => nodes.push(sparse.get(place).map_or(place, |&number| number as usize)),
            }
        }
        let names = labels.map(|labels| {
            let mut names = Names::default();
            labels.iter().for_each(|&label| names.push(self.text(label)));
            names
        });
        self.fields
            .par_iter_mut()
            .with_min_len(1 << 14)
            .for_each(|field| *field = slots[slot(*field)]);
        self.fields.shrink_to_fit();
        EdgeList { nodes, members: self.fields, ends: self.ends, names, ..EdgeList::default() }
    }
}

/// The number that a field spells, also as a float, as in 7.0 or 7.000e+00. With a leading zero it
/// is a name.
#[inline]
pub(super) fn whole_number(text: &[u8]) -> Option<u32> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if !(1..=9).contains(&digits) || digits > 1 && text[0] == b'0' {
        return None;
    }
    match text.get(digits) {
        None => Some(text.iter().fold(0, |number, digit| 10 * number + u32::from(digit - b'0'))),
        Some(b'.') => {
            let value: f64 = fast_float2::parse(text).ok()?;
            (value < 1e9 && value.fract() == 0.0).then_some(value as u32)
        }
        Some(_) => None,
    }
}

//! Names, stored side by side and numbered as they first appear.

use hashbrown::{HashTable, hash_table::Entry};
use xxhash_rust::xxh3::xxh3_64;

/// The names of nodes or edges, in the order of their numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The names, in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).map(|number| &self[number])
    }

    /// The number of `name`, by a search through them all.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.iter().position(|known| known == name)
    }

    /// Two names that differ only in case or in the marks around them, if there are any.
    pub(super) fn twins(&self) -> Option<[&str; 2]> {
        let mut seen = std::collections::HashMap::new();
        self.iter().filter(|name| name.contains(char::is_alphabetic)).find_map(|name| {
            let bare = name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
            Some([seen.insert(xxh3_64(bare.as_bytes()), name)?, name])
        })
    }

    /// Adds a name.
    pub fn push(&mut self, name: impl std::fmt::Display) {
        use std::fmt::Write;
        write!(self.text, "{name}").expect("a string takes any text");
        self.ends.push(self.text.len());
    }

    #[inline]
    fn bytes(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text.as_bytes()[start..self.ends[number]]
    }
}

impl<T: std::fmt::Display> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut names = Self::default();
        all.into_iter().for_each(|name| names.push(name));
        names
    }
}

impl std::ops::Index<usize> for Names {
    type Output = str;

    fn index(&self, number: usize) -> &str {
        &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }
}

/// Names that can be looked up quickly.
#[derive(Default)]
pub(super) struct Index {
    pub(super) names: Names,
    numbers: HashTable<u32>,
}

impl Index {
    /// The number of `name`, which is added if it is new; `None` if it is not UTF-8.
    #[inline]
    pub(super) fn number(&mut self, name: &[u8]) -> Option<u32> {
        let Self { names, numbers } = self;
        let known = |&number: &u32| names.bytes(number as usize);
        match numbers.entry(xxh3_64(name), |n| known(n) == name, |n| xxh3_64(known(n))) {
            Entry::Occupied(entry) => Some(*entry.get()),
            Entry::Vacant(entry) => {
                names.push(str::from_utf8(name).ok()?);
                Some(*entry.insert(names.count() as u32 - 1).get())
            }
        }
    }
}

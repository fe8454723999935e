//! Names, stored side by side and numbered as they first appear.

use std::borrow::Cow;

use hashbrown::HashTable;
use unicode_normalization::{UnicodeNormalization, is_nfc};
use xxhash_rust::xxh3::xxh3_64;

/// The names of nodes or edges, in the order of their numbers. They are in Unicode's composed form
/// (NFC), so the two ways to write an accented letter give one name.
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
        let name = composed(name);
        self.iter().position(|known| known == name)
    }

    /// The pairs of names that differ only in case, in width or in the marks around them.
    pub(super) fn twins(&self) -> impl Iterator<Item = [&str; 2]> {
        let mut seen = std::collections::HashMap::new();
        self.iter().filter(|name| name.contains(char::is_alphabetic)).filter_map(move |name| {
            let bare = name.trim_matches(|c: char| !c.is_alphanumeric());
            let bare = if bare.is_ascii() {
                bare.to_lowercase()
            } else {
                bare.nfkc().collect::<String>().to_lowercase()
            };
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
        let find = |name: &[u8]| {
            numbers.find(xxh3_64(name), |&number| names.bytes(number as usize) == name).copied()
        };
        if let Some(number) = find(name) {
            return Some(number);
        }
        let name = composed(str::from_utf8(name).ok()?);
        if let Cow::Owned(name) = &name
            && let Some(number) = find(name.as_bytes())
        {
            return Some(number);
        }
        let number = names.count() as u32;
        names.push(name);
        let hash = |&number: &u32| xxh3_64(names.bytes(number as usize));
        Some(*numbers.insert_unique(hash(&number), number, hash).get())
    }
}

fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() || is_nfc(name) { name.into() } else { name.nfc().collect() }
}

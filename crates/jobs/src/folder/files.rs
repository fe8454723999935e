//! Where the files of a result go: to a disk, or to memory.

use std::io::{self, Write};

use serde::Serialize;

use crate::error::Result;

/// Writes one file. It is not called if nobody wants that.
pub(crate) type Contents<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// Takes the files of a result.
pub struct Folder<'a>(pub(crate) &'a mut dyn FnMut(&str, Contents<'_>) -> Result<()>);

impl Folder<'_> {
    /// Writes a file, which appears together with the result.
    pub fn write(
        &mut self,
        name: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        (self.0)(name, Box::new(contents))
    }

    /// [Writes](Self::write) a table. Rows that are structs get their field names as its header.
    pub(crate) fn csv(
        &mut self,
        name: &str,
        rows: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        self.write(name, |file| {
            let mut table = csv::Writer::from_writer(file);
            rows.into_iter().try_for_each(|row| table.serialize(row))?;
            table.flush()
        })
    }
}

//! Text files: their lines of numbers, and the headers that say what the lines mean.

pub(crate) mod fields;
mod lines;
mod preamble;

use std::{
    io::{self, Cursor, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) use self::{
    lines::Line,
    preamble::{Body, Preamble},
};
use crate::{
    dense::{Array, Dtype, Spool},
    error::{Cause, LineProblem},
};

/// A header is looked for in this many bytes.
const START: u64 = 1 << 20;
/// The first lines of numbers, which are kept to tell one kind of file from another.
const HEAD: usize = 16;

/// The text of `bytes` in UTF-8.
pub(crate) fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) struct Text {
    /// The lines before the first line of numbers.
    heading: Vec<String>,
    /// The first lines of numbers.
    pub(crate) head: Vec<Vec<f64>>,
    pub(crate) is_binary: bool,
    /// The bytes of the whole text: an estimate, if it is gzipped.
    pub(crate) length: u64,
    is_gzipped: bool,
    reader: Box<dyn Read + Send>,
}

impl Text {
    pub(crate) fn open(
        bytes: impl Read + Send + 'static,
        length: u64,
        is_gzipped: bool,
    ) -> Result<Self, Cause> {
        let mut decoder = decode(bytes);
        let mut start = Vec::new();
        let is_cut = decoder.by_ref().take(START).read_to_end(&mut start)? as u64 == START;
        let end = start.iter().rposition(|byte| b"\r\n".contains(byte)).unwrap_or(0);
        let (heading, head) = lines::peek(if is_cut { &start[..end] } else { &start }, HEAD);
        let is_binary = head.is_empty() && start.contains(&0);
        let reader = Box::new(Cursor::new(start).chain(decoder));
        Ok(Self { heading, head, is_binary, length, is_gzipped, reader })
    }

    /// The header, if the text has one.
    pub(crate) fn preamble(&self) -> Result<Option<Preamble>, Cause> {
        Preamble::parse(&self.heading, &self.head)
    }

    /// Visits each line of numbers after the first `skipped`.
    pub(crate) fn visit_lines(
        mut self,
        mut skipped: usize,
        mut visit: impl FnMut(Line) -> Result<(), Cause> + Send,
    ) -> Result<(), Cause> {
        let visited = lines::visit_lines(&mut self.reader, |line| match skipped {
            0 => visit(line),
            _ => {
                skipped -= 1;
                Ok(())
            }
        });
        // Damage garbles lines long before the checksum at the end gives it away.
        if self.is_gzipped && matches!(visited, Err(Cause::Line { .. })) {
            io::copy(&mut self.reader, &mut io::sink())?;
        }
        visited
    }

    /// The array of a text that gives the value of every cell.
    pub(crate) fn into_array(
        self,
        preamble: Preamble,
        scratch: &Path,
    ) -> Result<Array<'static>, Cause> {
        let (mut spool, mut count) = (Spool::new(scratch), 0);
        let fortran = preamble.body == Body::Columns;
        self.visit_lines(preamble.lines, |Line { number, values, .. }| {
            let found = values.len();
            if found > 1 && (fortran || preamble.sides.last() != Some(&(found as u64))) {
                return Err(LineProblem::Fields { found, expected: 1 }.on(number));
            }
            count += found as u64;
            spool.write(bytemuck::cast_slice(values))
        })?;
        preamble.check_count(count)?;
        let (bytes, sides) = (spool.finish()?, preamble.sides);
        Ok(Array { bytes, start: 0, dtype: Dtype::of::<f64>(), sides, fortran })
    }
}

//! A home for an array that has to be unpacked or parsed before it can be read in any order.

use std::{
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use tempfile::{SpooledData, SpooledTempFile};

use super::array::Bytes;
use crate::error::{Cause, scratch};

/// An unpacked array up to this size stays in memory, and a larger one goes to a scratch file.
const MAX_SPOOLED: usize = 16 << 20;
/// The bytes that are unpacked at once.
const SPOOL_BUFFER: usize = 1 << 18;

pub(crate) struct Spool<'a> {
    writer: BufWriter<SpooledTempFile>,
    folder: &'a Path,
}

impl<'a> Spool<'a> {
    pub(crate) fn new(folder: &'a Path) -> Self {
        let file = SpooledTempFile::new_in(MAX_SPOOLED, folder);
        Self { writer: BufWriter::with_capacity(SPOOL_BUFFER, file), folder }
    }

    /// All of `source`, and its length. Unlike `io::copy`, this tells damage from a full disk.
    pub(crate) fn copy(
        mut source: impl Read,
        folder: &'a Path,
        damaged: impl Fn(io::Error) -> Cause,
    ) -> Result<(Bytes<'static>, u64), Cause> {
        let (mut spool, mut chunk, mut length) = (Self::new(folder), vec![0; SPOOL_BUFFER], 0);
        while let count @ 1.. = source.read(&mut chunk).map_err(&damaged)? {
            spool.write(&chunk[..count])?;
            length += count as u64;
        }
        Ok((spool.finish()?, length))
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Cause> {
        self.writer.write_all(bytes).map_err(scratch(self.folder))
    }

    pub(crate) fn finish(mut self) -> Result<Bytes<'static>, Cause> {
        self.writer.flush().map_err(scratch(self.folder))?;
        Ok(match self.writer.into_parts().0.into_inner() {
            SpooledData::InMemory(bytes) => Bytes::Memory(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Bytes::File(file),
        })
    }
}

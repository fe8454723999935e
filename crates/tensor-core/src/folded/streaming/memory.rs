//! The two homes of folded rows: huge pages, and a scratch file.

use std::{
    fs::File,
    io::{self, Write},
    marker::PhantomData,
    ops::Range,
    panic::resume_unwind,
    path::{Path, PathBuf},
    thread,
};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::{Mmap, MmapMut, MmapOptions};

use crate::{Error, folded::ranges::pieces};

/// Zeroed entries in pages that no thread has touched yet.
#[derive(Debug)]
pub(crate) struct Pages<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Pages<T> {
    pub(crate) fn new(entries: usize) -> Result<Self, Error> {
        let bytes = entries * size_of::<T>();
        let map = MmapMut::map_anon(bytes)
            .map_err(|source| Error::Allocation { bytes: bytes as u64, source })?;
        // Faulting in small pages costs more than the arithmetic, but works all the same.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map, PhantomData))
    }

    pub(crate) fn entries(&self) -> &[T] {
        cast_slice(&self.0)
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.0)
    }
}

/// Makes an empty file `bytes` long and claims the disk for it, so that a full disk is found before
/// the work.
pub fn claim_space(file: &File, bytes: u64) -> io::Result<()> {
    #[cfg(unix)]
    reserve(file, bytes)?;
    // Over NFS, hosts that write past the known end of a file can zero each other's bytes.
    file.set_len(bytes)
}

/// Windows reserves the space of a file when its length is set.
#[cfg(unix)]
fn reserve(file: &File, bytes: u64) -> io::Result<()> {
    let size = |bytes| bytesize::ByteSize(bytes).display().si();
    let refused = |kind, why| io::Error::new(kind, format!("it needs {}, but {why}", size(bytes)));
    // Asking for more than there is would fill the disk for everyone before it failed.
    let disk = rustix::fs::fstatvfs(file)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if disk.f_blocks > 0 && bytes > free {
        let why = format!("its disk has {} free", size(free));
        return Err(refused(io::ErrorKind::StorageFull, why));
    }
    #[cfg(target_os = "linux")]
    if let Err(errno) = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, bytes)
        // File systems that cannot reserve space say so in many ways, so only a lack of it counts.
        && let rustix::io::Errno::NOSPC | rustix::io::Errno::DQUOT | rustix::io::Errno::FBIG = errno
    {
        return Err(refused(errno.kind(), format!("was refused: {errno}")));
    }
    Ok(())
}

/// Some rows in a file with no name, so that the system removes it however the process ends.
#[derive(Debug)]
pub(crate) struct ScratchFile {
    file: File,
    folder: PathBuf,
    rows: Range<usize>,
    row_bytes: usize,
}

impl ScratchFile {
    /// A file in `folder`, with the disk for its `rows` claimed.
    pub(crate) fn new(folder: &Path, rows: Range<usize>, row_bytes: usize) -> Result<Self, Error> {
        let failed = |source| Error::Scratch { folder: folder.to_owned(), source };
        let file = tempfile::tempfile_in(folder).map_err(failed)?;
        claim_space(&file, (rows.len() * row_bytes) as u64).map_err(failed)?;
        Ok(Self { file, folder: folder.to_owned(), rows, row_bytes })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).map_err(|source| self.failed(source))
    }

    /// Calls `visit` on all rows in order, so many at a time.
    pub(crate) fn stream(
        &self,
        block_rows: usize,
        mut visit: impl FnMut(Range<usize>, Mmap) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut blocks = pieces(self.rows.clone(), block_rows);
        let fetch = |rows: Range<usize>| self.window(&rows).map(|window| (rows, window));
        let mut next = blocks.next().map(fetch);
        while let Some((rows, window)) = next.transpose()? {
            // A thread of its own waits for the disk, so that the pool keeps working.
            next = thread::scope(|scope| {
                let fetching = blocks.next().map(|rows| scope.spawn(|| fetch(rows)));
                visit(rows, window)?;
                let fetched = fetching.map(|thread| thread.join());
                Ok::<_, Error>(fetched.transpose().unwrap_or_else(|panic| resume_unwind(panic)))
            })?;
        }
        Ok(())
    }

    /// Reads some rows into the page cache, and maps them from there without a copy.
    #[expect(unsafe_code)]
    fn window(&self, rows: &Range<usize>) -> Result<Mmap, Error> {
        // SAFETY: the file has no name, and is written only through `&mut self` before any window
        // is made, so nothing changes or shortens it under the map.
        unsafe { self.place(rows).populate().map(&self.file) }.map_err(|source| self.failed(source))
    }

    /// The same rows, as a map whose changes stay out of the file.
    #[expect(unsafe_code)]
    pub(crate) fn private_window(&self, rows: &Range<usize>) -> Result<MmapMut, Error> {
        // SAFETY: as for `window`.
        unsafe { self.place(rows).map_copy(&self.file) }.map_err(|source| self.failed(source))
    }

    fn place(&self, rows: &Range<usize>) -> MmapOptions {
        let (mut options, skipped) = (MmapOptions::new(), rows.start - self.rows.start);
        options.offset((skipped * self.row_bytes) as u64).len(rows.len() * self.row_bytes);
        options
    }

    fn failed(&self, source: io::Error) -> Error {
        Error::Scratch { folder: self.folder.clone(), source }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scratch_file_that_cannot_fit_names_its_size() {
        let error =
            ScratchFile::new(&std::env::temp_dir(), 0..10usize.pow(9), 10usize.pow(9)).unwrap_err();
        assert!(error.to_string().contains("it needs 1.0 EB, but its disk has"), "{error}");
    }
}

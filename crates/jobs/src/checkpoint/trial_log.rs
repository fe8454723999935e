//! The trials that a study keeps, in a file beside its checkpoint.
//!
//! The file only grows, so saving never rewrites it. The checkpoint says which of its bytes count.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use studies::{BatchId, Trial};

use super::{
    encoding::encode,
    file::{DAMAGED, failure, refusal},
    v1,
};
use crate::{error::Result, folder::TRIAL_LOG};

/// Where the log holds the trials of each cell.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    bytes: u64,
    blocks: BTreeMap<BatchId, Vec<Block>>,
}

/// The trials of one cell from one round.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Block {
    offset: u64,
    length: u64,
    checksum: u32,
    /// Whether release 0.1 wrote them.
    is_format_1: bool,
}

/// Only rank 0 keeps trials.
#[derive(Debug)]
pub(crate) struct TrialLog {
    pub index: Index,
    /// With no checkpoint, the file has no name.
    path: Option<PathBuf>,
    scratch: PathBuf,
    file: Option<File>,
}

impl TrialLog {
    /// An empty log for the `checkpoint`, or else in `scratch`. No file is made yet.
    pub(crate) fn new(checkpoint: Option<&Path>, scratch: &Path) -> Self {
        let path = checkpoint.map(|path| path.with_file_name(TRIAL_LOG));
        Self { index: Index::default(), path, scratch: scratch.to_owned(), file: None }
    }

    /// Takes up the file that `index` describes, and checks it all now rather than after the work.
    pub(crate) fn reopen(&mut self, index: Index) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| index.bytes > 0) else { return Ok(()) };
        let checked = File::options().read(true).write(true).open(path).and_then(|file| {
            index.blocks.values().flatten().try_for_each(|block| block.read(&file).map(drop))?;
            file.set_len(index.bytes).map(|()| file)
        });
        let file = checked.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidData => {
                let reason = format!("needs {}, which is missing or {DAMAGED}", path.display());
                refusal(&path.with_extension(""), &reason)
            }
            _ => failure("read", path, &error),
        })?;
        (self.file, self.index) = (Some(file), index);
        Ok(())
    }

    pub(crate) fn append(&mut self, cell: BatchId, trials: &[Trial]) -> Result<()> {
        let (bytes, offset) = (encode(&trials), self.index.bytes);
        let appended = self.open().and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(&bytes)
        });
        appended.map_err(|error| failure("write", self.place(), &error))?;
        let (length, checksum) = (bytes.len() as u64, crc32fast::hash(&bytes));
        let block = Block { offset, length, checksum, is_format_1: false };
        self.index.blocks.entry(cell).or_default().push(block);
        self.index.bytes += length;
        Ok(())
    }

    /// Makes sure that the disk has all that the index names.
    pub(crate) fn sync(&self) -> Result<()> {
        let synced = self.file.as_ref().map_or(Ok(()), File::sync_data);
        synced.map_err(|error| failure("write", self.place(), &error))
    }

    /// Gives `visit` the trials of a `cell`, in order.
    pub(crate) fn visit(
        &self,
        cell: BatchId,
        mut visit: impl FnMut(Trial) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some((file, blocks)) = self.file.as_ref().zip(self.index.blocks.get(&cell)) else {
            return Ok(());
        };
        blocks.iter().try_for_each(|block| {
            let mut bytes = block.read(file)?;
            if block.is_format_1 {
                bytes = v1::upgrade_trials(&bytes).ok_or(ErrorKind::InvalidData)?;
            }
            let trials: Vec<Trial> = rmp_serde::from_slice(&bytes).map_err(io::Error::other)?;
            trials.into_iter().try_for_each(&mut visit)
        })
    }

    /// Takes the file's name away. Without its checkpoint it is never read, so it may also stay.
    pub(crate) fn unlink(&self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }

    fn place(&self) -> &Path {
        self.path.as_ref().unwrap_or(&self.scratch)
    }

    fn open(&mut self) -> io::Result<&File> {
        let file = match (self.file.take(), &self.path) {
            (Some(file), _) => file,
            (None, Some(path)) => {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                File::options().read(true).write(true).create(true).truncate(true).open(path)?
            }
            (None, None) => tempfile::tempfile_in(&self.scratch)?,
        };
        Ok(self.file.insert(file))
    }
}

impl Block {
    fn read(&self, mut log: &File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        log.seek(SeekFrom::Start(self.offset))?;
        log.take(self.length).read_to_end(&mut bytes)?;
        let is_whole = crc32fast::hash(&bytes) == self.checksum;
        is_whole.then_some(bytes).ok_or(ErrorKind::InvalidData.into())
    }
}

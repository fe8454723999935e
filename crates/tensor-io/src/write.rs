//! Writing .npy files.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytemuck::cast_slice;
use rayon::prelude::*;
use tensor_core::{Communicator, Precision, Shape, Vectors, agree, claim_space, share};

use crate::{Cause, Error, npy};

/// Writes `vectors` as the rows of an `f64` array.
pub fn write_vectors(mut out: impl Write, vectors: &Vectors) -> io::Result<()> {
    npy::write_header(&mut out, size_of::<f64>(), &[vectors.count() as u64, vectors.dim() as u64])?;
    out.write_all(cast_slice(vectors.as_flat()))
}

/// The place of one first-mode slab in a file that is being written.
#[derive(Debug)]
pub struct Slab<'a> {
    file: &'a File,
    offset: u64,
    precision: Precision,
}

impl Slab<'_> {
    /// Appends cells, in C order.
    pub fn write(&mut self, cells: &[f64]) -> io::Result<()> {
        match self.precision {
            Precision::F64 => self.file.write_all_at(cast_slice(cells), self.offset)?,
            Precision::F32 => {
                let narrow: Vec<f32> = cells.iter().map(|&cell| cell as f32).collect();
                self.file.write_all_at(cast_slice(&narrow), self.offset)?;
            }
        }
        self.offset += (cells.len() * self.precision.bytes()) as u64;
        Ok(())
    }
}

/// Collective: writes a tensor to a path that all ranks share. Each rank calls `write(i, slab)` for
/// its own slabs i, on the current rayon pool.
///
/// The disk space is claimed first. The file is called `path` + `.partial`, and has no header,
/// until every rank's cells are on the disk; only then does it replace `path`. A failure removes it.
///
/// # Panics
/// If `write` succeeds without writing exactly n^(k-1) cells.
pub fn write_tensor(
    path: &Path,
    shape: Shape,
    precision: Precision,
    ranks: &dyn Communicator,
    write: impl Fn(usize, &mut Slab) -> io::Result<()> + Sync,
) -> Result<(), Error> {
    let mut header = Vec::new();
    npy::write_header(&mut header, precision.bytes(), &vec![shape.n() as u64; shape.order()])
        .expect("writing to memory cannot fail");
    let slab_bytes = shape.cells() / shape.n() as u64 * precision.bytes() as u64;
    let offset = |slab: usize| header.len() as u64 + slab as u64 * slab_bytes;

    // A symbolic link stays one: the file that it points to is replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let name = target.with_added_extension("partial");
    let created = (ranks.rank() == 0).then(|| Partial::create(&name, &target, offset(shape.n())));
    let partial = agree(ranks, created.transpose().map_err(|cause| cause.at(path)))?;
    let opened = File::options().write(true).open(&name);
    let file = agree(ranks, opened.map_err(|error| Cause::Write(error).at(&name)))?;

    let failed = |error| Cause::Write(error).at(path);
    let written =
        share(shape.n(), ranks.rank(), ranks.size()).into_par_iter().try_for_each(|row| {
            let mut slab = Slab { file: &file, offset: offset(row), precision };
            write(row, &mut slab)?;
            assert_eq!(slab.offset, offset(row + 1), "slab {row} has the wrong number of cells");
            Ok(())
        });
    agree(ranks, written.and_then(|()| file.sync_data()).map_err(failed))?;
    let finished = partial.map_or(Ok(()), |partial| partial.finish(&header, &target));
    agree(ranks, finished.map_err(failed))
}

/// A file that is removed unless it is finished.
struct Partial {
    file: File,
    path: PathBuf,
}

impl Partial {
    fn create(path: &Path, target: &Path, needed: u64) -> Result<Self, Cause> {
        if target.exists() && !target.is_file() {
            return Err(Cause::NotRegular);
        }
        let partial = Self { file: File::create(path).map_err(Cause::Create)?, path: path.into() };
        claim_space(&partial.file, needed).map_err(Cause::Write)?;
        Ok(partial)
    }

    fn finish(self, header: &[u8], target: &Path) -> io::Result<()> {
        self.file.write_all_at(header, 0)?;
        self.file.sync_data()?;
        fs::rename(&self.path, target)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        // After the renaming there is nothing to remove.
        let _ = fs::remove_file(&self.path);
    }
}

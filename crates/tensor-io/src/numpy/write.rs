//! Writing .npy files.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use bytemuck::cast_slice;
use rayon::prelude::*;
use tensor_core::{Communicator, Precision, Shape, Vectors, agree, claim_space, share};

use super::header;
use crate::{
    disk,
    error::{Cause, Error},
};

/// The largest page in common use. NFS clients write whole pages, so each must have one writer.
const PAGE: u64 = 1 << 16;

/// Writes `vectors` as the rows of an `f64` array.
pub fn write_vectors(mut out: impl Write, vectors: &Vectors) -> io::Result<()> {
    header::write(&mut out, size_of::<f64>(), &[vectors.count() as u64, vectors.dim() as u64])?;
    out.write_all(cast_slice(vectors.as_flat()))
}

/// Writes an `f64` array of so many `rows` and no columns, which no [`Vectors`] can stand for.
pub fn write_empty_rows(out: impl Write, rows: usize) -> io::Result<()> {
    header::write(out, size_of::<f64>(), &[rows as u64, 0])
}

/// The place of one first-mode slab in a file that is being written.
#[derive(Debug)]
pub struct Slab<'a> {
    file: &'a File,
    offset: u64,
    precision: Precision,
    /// Bytes before this offset lie in a page of an earlier rank, and are kept for it.
    first_page: u64,
    kept: Vec<u8>,
}

impl Slab<'_> {
    /// Appends cells, in C order.
    pub fn write(&mut self, cells: &[f64]) -> io::Result<()> {
        match self.precision {
            Precision::F64 => self.append(cast_slice(cells)),
            Precision::F32 => {
                self.append(cast_slice(&cells.iter().map(|&cell| cell as f32).collect::<Vec<_>>()))
            }
        }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let early = bytes.len().min(self.first_page.saturating_sub(self.offset) as usize);
        self.kept.extend(&bytes[..early]);
        disk::write_at(self.file, self.offset + early as u64, &bytes[early..])?;
        self.offset += bytes.len() as u64;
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
    header::write(&mut header, precision.bytes(), &vec![shape.n() as u64; shape.order()])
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
    let rows = |rank| share(shape.n(), rank, ranks.size());
    // A page belongs to the rank that has its first byte.
    let first_page =
        |rank| if rank == 0 { 0 } else { offset(rows(rank).start).next_multiple_of(PAGE) };
    let pages = first_page(ranks.rank())..first_page(ranks.rank() + 1);
    let kept = rows(ranks.rank()).into_par_iter().map(|row| {
        let (file, first_page) = (&file, pages.start);
        let mut slab = Slab { file, offset: offset(row), precision, first_page, kept: Vec::new() };
        write(row, &mut slab)?;
        assert_eq!(slab.offset, offset(row + 1), "slab {row} has the wrong number of cells");
        Ok(slab.kept)
    });
    let kept = agree(ranks, kept.collect::<io::Result<Vec<_>>>().map_err(failed))?.concat();
    let places = (0..).map(|rank| offset(rows(rank).start));
    let written = (ranks.gather(&kept).iter().zip(places))
        .filter(|(_, place)| pages.contains(place))
        .try_for_each(|(bytes, place)| disk::write_at(&file, place, bytes));
    agree(ranks, written.and_then(|()| file.sync_data()).map_err(failed))?;
    drop(file);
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
        disk::write_at(&self.file, 0, header)?;
        self.file.sync_data()?;
        fs::rename(&self.path, target).map(|()| disk::sync_folder_of(target))
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        // After the renaming there is nothing to remove.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_leaves_the_page_of_an_earlier_rank_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (offset, precision) = (PAGE - 24, Precision::F64);
        let mut slab =
            Slab { file: file.as_file(), offset, precision, first_page: PAGE, kept: Vec::new() };
        [1.0, 2.0, 3.0, 4.0, 5.0].chunks(2).try_for_each(|cells| slab.write(cells)).unwrap();
        assert_eq!(slab.kept, cast_slice::<f64, u8>(&[1.0, 2.0, 3.0]));
        let expected = [&[0; PAGE as usize], cast_slice::<f64, u8>(&[4.0, 5.0])].concat();
        assert!(fs::read(&file).unwrap() == expected);
    }
}

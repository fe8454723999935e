//! The arrays in a .npz file, and their checksums.

use std::{
    fs::File,
    io::Read,
    ops::Range,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
};

use crc32fast::Hasher;
use rayon::prelude::*;
use tensor_core::{Communicator, share};
use zip::{CompressionMethod, ZipArchive, result::ZipError};

use super::header::{self, MAGIC};
use crate::{
    dense::{Array, Bytes, Spool},
    disk,
    error::Cause,
    stop::{self, Stoppable},
};

/// The bytes that a thread reads and sums at once, while they are in the second-level cache.
const PIECE: usize = 1 << 18;

/// The array `name`, or the only one, with its checksum if that is yet to be verified. `None` if
/// the archive holds no array at all.
pub(crate) fn open(
    file: File,
    name: Option<&str>,
    scratch: &Path,
    stop: &Arc<AtomicBool>,
) -> Result<Option<(Array<'static>, Option<Checksum>)>, Cause> {
    let mut archive = ZipArchive::new(&file).map_err(unreadable)?;
    let mut members: Vec<String> = archive.file_names().flatten().map(Into::into).collect();
    members.retain(|member| is_array(&mut archive, member));
    let short = |member: &String| member.strip_suffix(".npy").unwrap_or(member).to_owned();
    let names: Vec<String> = members.iter().map(short).collect();
    let has = |name: &str| names.iter().any(|known| known == name);
    let place = match name {
        _ if names.is_empty() => return Ok(None),
        None if names.len() == 1 => 0,
        None if ["format", "shape", "data"].into_iter().all(has) => return Err(Cause::ScipySparse),
        None => return Err(Cause::SeveralArrays(names)),
        Some(name) => match members.iter().chain(&names).position(|known| known == name) {
            Some(place) => place % members.len(),
            None => return Err(Cause::NoSuchArray { name: name.into(), names }),
        },
    };
    let mut member = archive.by_name(&members[place]).map_err(unreadable)?;
    Ok(Some(match (member.compression(), member.data_start()) {
        (CompressionMethod::Stored, Some(start)) => {
            let extent = start..start.saturating_add(member.size()).min(file.metadata()?.len());
            let array = header::parse(Bytes::File(file.try_clone()?), extent.clone())?;
            (array, Some(Checksum { file: file.try_clone()?, extent, expected: member.crc32() }))
        }
        // Unpacking verifies the checksum.
        _ => {
            let (bytes, length) =
                Spool::copy(Stoppable(&mut member, stop.clone()), scratch, damaged)?;
            (header::parse(bytes, 0..length)?, None)
        }
    }))
}

/// The name counts too, so that a damaged array is never passed over for another.
fn is_array(archive: &mut ZipArchive<&File>, member: &str) -> bool {
    let mut start = [0; MAGIC.len()];
    member.ends_with(".npy") && !member.starts_with("__MACOSX/")
        || archive.by_name(member).is_ok_and(|mut member| member.read_exact(&mut start).is_ok())
            && start == MAGIC
}

fn unreadable(error: ZipError) -> Cause {
    match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            Cause::Packing(error.to_string())
        }
        _ => damaged(error),
    }
}

fn damaged(error: impl ToString) -> Cause {
    Cause::Archive(error.to_string())
}

/// The CRC-32 that the bytes of a stored member must have.
pub(crate) struct Checksum {
    file: File,
    extent: Range<u64>,
    expected: u32,
}

impl Checksum {
    /// The sum and the length of this rank's share of the bytes, which is about that of its slabs.
    pub(crate) fn of_share(
        &self,
        ranks: &dyn Communicator,
        stop: &AtomicBool,
    ) -> Result<[u64; 2], Cause> {
        let own = share((self.extent.end - self.extent.start) as usize, ranks.rank(), ranks.size());
        let sum_piece = |buffer: &mut Vec<u8>, first: usize| {
            let (piece, mut sum) = (&mut buffer[..PIECE.min(own.end - first)], Hasher::new());
            stop::check(stop)?;
            disk::read_at(&self.file, self.extent.start + first as u64, piece)?;
            sum.update(piece);
            Ok::<_, Cause>(sum)
        };
        let pieces = own.clone().into_par_iter().step_by(PIECE);
        let sums = pieces.map_init(|| vec![0; PIECE], sum_piece);
        let sum = sums.try_reduce(Hasher::new, |first, next| Ok(joined(first, next)))?;
        Ok([sum.finalize().into(), own.len() as u64])
    }

    /// Judges the shares of all ranks, in their order.
    pub(crate) fn verify(&self, shares: impl Iterator<Item = [u64; 2]>) -> Result<(), Cause> {
        let sums = shares.map(|[sum, length]| Hasher::new_with_initial_len(sum as u32, length));
        let is_right = sums.fold(Hasher::new(), joined).finalize() == self.expected;
        if is_right { Ok(()) } else { Err(damaged("its checksum is wrong")) }
    }
}

fn joined(mut first: Hasher, next: Hasher) -> Hasher {
    first.combine(&next);
    first
}

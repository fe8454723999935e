//! Which kind of file a path holds.

mod advice;

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
    path::Path,
};

use flate2::bufread::MultiGzDecoder;
use tensor_core::Alone;

pub(crate) use self::advice::unlabelled;
use self::advice::{foreign, is_foreign};
use crate::{
    dense::{Array, Bytes, Spool},
    error::Cause,
    input::Options,
    numpy::{
        archive::{self, Checksum},
        header,
    },
    stop::Stoppable,
    text::{self, Text},
};

const GZIP: &[u8] = b"\x1f\x8b";
/// The first bytes of a member, and those of an archive that has none.
const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
/// About how many times gzip shortens coordinate text.
const GZIP_RATIO: u64 = 4;

/// A file, known by its first bytes whatever its name.
pub(crate) enum Opened {
    /// A NumPy array, and its checksum if that is yet to be verified.
    Array(Array<'static>, Option<Checksum>),
    Text(Text),
}

/// Opens a file, and verifies its checksum without the help of other ranks.
pub(crate) fn open_alone(path: &Path, options: &Options) -> Result<Opened, Cause> {
    match open(path, options)? {
        Opened::Array(array, Some(checksum)) => {
            checksum.verify([checksum.of_share(&Alone, &options.stop)?].into_iter())?;
            Ok(Opened::Array(array, None))
        }
        opened => Ok(opened),
    }
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Opened, Cause> {
    let Options { array: name, scratch, stop, .. } = options;
    if path.is_dir() {
        return Err(Cause::NotRegular);
    }
    let file = File::open(path)?;
    let (metadata, (start, stream)) =
        (file.metadata()?, peek(Stoppable(file.try_clone()?, stop.clone()))?);
    let is_zip = ZIP.iter().any(|magic| start.starts_with(magic));
    if (is_zip || start.starts_with(header::MAGIC)) && !metadata.is_file() {
        return Err(Cause::NotRegular);
    }
    if is_zip {
        let (array, checksum) = archive::open(file, name.as_deref(), scratch, stop)?
            .ok_or_else(|| foreign(path, &start))?;
        return Ok(Opened::Array(array, checksum));
    }
    if name.is_some() {
        return Err(Cause::NotArchive);
    }
    let is_gzipped = start.starts_with(GZIP);
    let ((start, stream), length) = if is_gzipped {
        (peek(Gunzip(MultiGzDecoder::new(BufReader::new(stream))))?, GZIP_RATIO * metadata.len())
    } else {
        ((start, stream), metadata.len())
    };
    if start.starts_with(header::MAGIC) {
        let (bytes, length) = match is_gzipped {
            true => Spool::copy(stream, scratch, Cause::Read)?,
            false => (Bytes::File(file), length),
        };
        return Ok(Opened::Array(header::parse(bytes, 0..length)?, None));
    }
    let text = Text::open(stream, length, is_gzipped)?;
    match suffix(path).as_str() {
        _ if start.is_empty() => Err(Cause::Empty),
        _ if is_foreign(&start) => Err(foreign(path, &start)),
        "partial" if text.head.is_empty() => Err(Cause::Unfinished),
        "npy" | "npz" if text.head.is_empty() => Err(Cause::Header),
        _ if text.is_binary => Err(foreign(path, &start)),
        _ => Ok(Opened::Text(text)),
    }
}

/// The whole text of a file, which may be gzipped; `None` if it is a NumPy file or an archive.
pub(crate) fn read_text(path: &Path) -> Result<Option<Vec<u8>>, Cause> {
    if path.is_dir() {
        return Err(Cause::NotRegular);
    }
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len() as usize);
    let (mut start, mut stream) = peek(file)?;
    if start.starts_with(GZIP) {
        (start, stream) = peek(Gunzip(MultiGzDecoder::new(BufReader::new(stream))))?;
    }
    if ZIP.iter().chain([&header::MAGIC]).any(|magic| start.starts_with(magic)) {
        return Ok(None);
    }
    if is_foreign(&start) {
        return Err(foreign(path, &start));
    }
    text::decode(stream).read_to_end(&mut bytes)?;
    if memchr::memchr(0, &bytes).is_some() { Err(foreign(path, &start)) } else { Ok(Some(bytes)) }
}

/// The first bytes of a stream, and the whole of it.
fn peek(mut stream: impl Read + Send + 'static) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// A gzip stream whose failures say what they mean.
struct Gunzip<R>(MultiGzDecoder<BufReader<R>>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(format!(
                "the gzip file is damaged or cut short ({error}): copy or download it again"
            )),
        })
    }
}

/// The suffix in lower case, or the one before .gz.
pub(crate) fn suffix(path: &Path) -> String {
    let suffix = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if suffix == "gz" { self::suffix(&path.with_extension("")) } else { suffix }
}

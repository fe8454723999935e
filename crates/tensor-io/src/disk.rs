//! The file operations that differ between systems.

use std::{fs::File, io, path::Path};

#[cfg(unix)]
pub(crate) fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(unix)]
pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub(crate) fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    in_parts(out.len(), |done| file.seek_read(&mut out[done..], offset + done as u64))
}

#[cfg(windows)]
pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    in_parts(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
}

#[cfg(windows)]
fn in_parts(length: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match transfer(done)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// Makes the name of a file outlast a crash, where that can be done: Windows and some cluster file
/// systems cannot sync a folder, and the file is whole either way.
pub fn sync_folder_of(path: &Path) {
    if let Some(folder) = Path::new(".").join(path).parent() {
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
}

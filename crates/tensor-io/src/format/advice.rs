//! What to do with a kind of file that is not read.

use std::path::Path;

use tensor_core::MAX_ORDER;

use super::suffix;
use crate::{error::Cause, text::Text};

/// The first bytes of formats that are not read, and their usual suffixes.
const FOREIGN: [(&[u8], &str); 6] = [
    (b"MATLAB 7.3 MAT", "mat73"),
    (b"MATLAB 5.0 MAT", "mat"),
    (b"BZh9", "bz2"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zst"),
    (b"\x89HDF", "h5"),
];

/// Whether a file that begins so is known to be of another format.
pub(super) fn is_foreign(start: &[u8]) -> bool {
    FOREIGN.iter().any(|(magic, _)| start.starts_with(magic))
}

/// The refusal of a text that does not say what it holds, with the advice that fits its lines.
pub(crate) fn unlabelled(path: &Path, text: &Text) -> Cause {
    let could_be_listed = |line: &Vec<f64>| {
        let indices = &line[..line.len() - 1];
        indices.iter().all(|&index| index >= 0.0 && index.fract() == 0.0)
    };
    let (head, width) = (&text.head, text.head.first().map_or(2, Vec::len));
    let is_table = head.iter().all(|line| line.len() == width)
        && (!(2..=MAX_ORDER + 1).contains(&width)
            || !head.iter().all(could_be_listed)
            || head.iter().flatten().copied().reduce(f64::max).is_some_and(|most| most <= 1.0));
    let delimiter = if suffix(path) == "csv" { ", delimiter=\",\"" } else { "" };
    match suffix(path).as_str() {
        "json" => foreign(path, &[]),
        _ if is_table => Cause::Table { python: format!("np.loadtxt({path:?}{delimiter})") },
        _ => Cause::List,
    }
}

/// The refusal of another format, with the line that converts it.
pub(super) fn foreign(path: &Path, start: &[u8]) -> Cause {
    let suffix = suffix(path);
    let known = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic) && suffix != "nc");
    let array = match known.map_or(&*suffix, |(_, suffix)| suffix) {
        "mat" => format!("scipy.io.loadmat({path:?})[\"X\"]"),
        // HDF5 holds MATLAB's modes in reverse.
        "mat73" => format!("h5py.File({path:?})[\"X\"][()].T"),
        "h5" | "hdf5" => format!("h5py.File({path:?})[\"X\"]"),
        "nc" => format!("xarray.open_dataarray({path:?})"),
        "pt" | "pth" => format!("torch.load({path:?}).numpy(force=True)"),
        "safetensors" => format!("safetensors.numpy.load_file({path:?})[\"X\"]"),
        "pkl" | "pickle" => format!("pickle.load(open({path:?}, \"rb\"))"),
        "json" => format!("json.load(open({path:?}))"),
        "npz" => return Cause::Empty,
        kind @ ("bz2" | "xz" | "zst" | "zip" | "tar" | "tgz" | "7z") => {
            return Cause::Packing(kind.into());
        }
        _ => return Cause::Binary,
    };
    Cause::Format { python: format!("np.save(\"X.npy\", {array})") }
}

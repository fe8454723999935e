//! Which kind of file a path holds.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use crate::{Cause, Options, array::Array, npy};

/// An opened file.
pub(crate) enum Opened {
    /// A NumPy file, known by its first bytes whatever its name.
    Array(Array<'static>),
    /// Anything else, which may be text.
    Other(BufReader<File>),
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Opened, Cause> {
    let file = File::open(path)?;
    let kind = file.metadata()?.file_type();
    if kind.is_dir() {
        return Err(Cause::NotRegular);
    }
    let mut reader = BufReader::new(file);
    let head = reader.fill_buf()?;
    let (is_npy, is_zip) = (head.starts_with(npy::MAGIC), head.starts_with(b"PK\x03\x04"));
    if head.is_empty() {
        Err(Cause::Empty)
    } else if (is_npy || is_zip) && !kind.is_file() {
        Err(Cause::NotRegular)
    } else if is_zip {
        let array =
            npy::open_archive(reader.into_inner(), options.array.as_deref(), &options.scratch);
        array?.map(Opened::Array).ok_or_else(|| unknown(path))
    } else if options.array.is_some() {
        Err(Cause::NotArchive)
    } else if is_npy {
        npy::open(reader.into_inner()).map(Opened::Array)
    } else if matches!(extension(path).as_str(), "npy" | "partial") {
        Err(Cause::Header)
    } else {
        Ok(Opened::Other(reader))
    }
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The refusal of another format, with the line that converts it.
pub(crate) fn unknown(path: &Path) -> Cause {
    let name = format!("{:?}", path.to_string_lossy());
    let save = |array: String| format!("np.save(\"X.npy\", {array})");
    let table = |options: &str| {
        let python = save(format!("np.loadtxt({name}{options}).reshape(n, n, n)"));
        format!("{python}, or name it .tns if each line is a cell's indices and its value")
    };
    let python = match extension(path).as_str() {
        "mat" => save(format!("scipy.io.loadmat({name})[\"X\"]")),
        "h5" | "hdf5" => save(format!("h5py.File({name})[\"X\"]")),
        "nc" => save(format!("xarray.open_dataarray({name})")),
        "pt" | "pth" => save(format!("torch.load({name}).numpy()")),
        "safetensors" => save(format!("safetensors.numpy.load_file({name})[\"X\"]")),
        "pkl" | "pickle" => save(format!("pickle.load(open({name}, \"rb\"))")),
        "json" => save(format!("json.load(open({name}))")),
        "mtx" => save(format!("scipy.io.mmread({name}).toarray()")),
        "csv" => table(", delimiter=\",\""),
        "txt" | "tsv" | "dat" => table(""),
        "gz" => {
            let plain = path.with_extension("");
            format!("shutil.copyfileobj(gzip.open({name}), open({plain:?}, \"wb\"))")
        }
        _ => save("X".into()),
    };
    Cause::Format { python }
}

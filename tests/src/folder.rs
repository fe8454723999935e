//! A test's own folder: the runs that start in it, and the files that they read and write.

use std::{
    collections::HashMap,
    env,
    ffi::OsStr,
    fs::{self, File},
    io::{BufReader, BufWriter},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Command,
};

use npyz::WriterBuilder;
use serde_json::Value;
use tempfile::TempDir;

use crate::Run;

/// Open MPI's settings for many ranks of many tests on a few cores of one machine. Flags in
/// `TPCA_MPIRUN` override them, and other MPIs ignore them.
const CROWDED: [(&str, &str); 7] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
];
const AS_ROOT: [(&str, &str); 2] =
    [("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")];

/// A temporary folder, which is the working directory of its runs.
pub struct Folder(TempDir);

impl Folder {
    /// A new, empty folder.
    #[expect(clippy::new_without_default, reason = "it makes a folder on disk")]
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `tpca` with these arguments, split at white space.
    pub fn tpca(&self, arguments: &str) -> Run {
        self.command(binary("tpca")).args(arguments.split_whitespace())
    }

    /// `tpca-dist` on `ranks` ranks with these arguments, split at white space.
    pub fn dist(&self, ranks: usize, arguments: &str) -> Run {
        self.launch(ranks, binary("tpca-dist")).args(arguments.split_whitespace())
    }

    /// Any program on `ranks` ranks.
    pub fn launch(&self, ranks: usize, program: impl AsRef<OsStr>) -> Run {
        let launcher = env::var("TPCA_MPIRUN").unwrap_or_else(|_| "mpirun".to_owned());
        let mut words = launcher.split_whitespace();
        let run = self.command(words.next().expect("TPCA_MPIRUN is empty")).args(words);
        run.args(["-n", &ranks.to_string()]).args([program])
    }

    /// Any program.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        let mut command = Command::new(program);
        command.current_dir(&self.0).envs(CROWDED);
        if self.0.path().metadata().unwrap().uid() == 0 {
            command.envs(AS_ROOT);
        }
        Run::new(command)
    }

    /// The full path of a file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names in a subfolder, hidden ones too, in order; none if it does not exist.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Those that are not hidden, as the lock that a killed run leaves is.
    pub fn list_visible(&self, name: &str) -> Vec<String> {
        self.list(name).into_iter().filter(|name| !name.starts_with('.')).collect()
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// The text of a file.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    /// A JSON file.
    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).expect(name)
    }

    /// The rows of a CSV file, by the names of its columns.
    #[track_caller]
    pub fn read_csv(&self, name: &str) -> Vec<HashMap<String, String>> {
        let mut table = csv::Reader::from_path(self.path(name)).expect(name);
        table.deserialize().map(Result::unwrap).collect()
    }

    /// Writes an `f64` array in C order.
    pub fn write_npy(&self, name: &str, shape: &[u64], values: &[f64]) {
        let file = BufWriter::new(File::create(self.path(name)).unwrap());
        let options = npyz::WriteOptions::new().default_dtype().shape(shape);
        let mut writer = options.writer(file).begin_nd().unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
    }

    /// The shape and the entries of an `f64` array.
    #[track_caller]
    pub fn read_npy(&self, name: &str) -> (Vec<u64>, Vec<f64>) {
        let file = BufReader::new(File::open(self.path(name)).expect(name));
        let array = npyz::NpyFile::new(file).unwrap();
        (array.shape().to_vec(), array.into_vec().unwrap())
    }
}

/// The path of `tpca` or `tpca-dist`.
pub fn binary(name: &str) -> PathBuf {
    match env::var_os("TPCA_BINARIES") {
        Some(folder) => PathBuf::from(folder).join(name),
        None => env::var_os(format!("CARGO_BIN_EXE_tested-{name}")).expect("run by cargo").into(),
    }
}

/// The numbers of a JSON array.
#[track_caller]
pub fn numbers(array: &Value) -> Vec<f64> {
    serde_json::from_value(array.clone()).expect("an array of numbers")
}

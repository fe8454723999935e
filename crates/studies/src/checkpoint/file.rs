//! The checkpoint file.
//!
//! A file is [`MAGIC`], the format version, then in bincode the kind of work, its settings as JSON
//! and its state, and last a CRC-32 of all that came before. The two numbers are little-endian.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tensor_core::{Communicator, Fault, RemoteError, agree};

use crate::encoding::{decode, encode, gather};

const MAGIC: &[u8] = b"tpca checkpoint\n";
const VERSION: u32 = 1;
/// The most characters of a setting that a message shows.
const MAX_SHOWN: usize = 60;
pub(crate) const DAMAGED: &str = "is damaged: restore it from a copy";

/// A failure to save work or to go on with it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read, written or removed.
    #[error("cannot {action} the checkpoint {}: {source}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// The file cannot be resumed from.
    #[error("the checkpoint {} {reason}, or delete it to start afresh", path.display())]
    Refused {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and the way out.
        reason: String,
    },
    /// Another rank failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),
}

impl Fault for Error {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Io { .. } => false,
            Self::Refused { .. } => true,
            Self::Remote(remote) => remote.bad_input,
        }
    }
}

/// The place where one piece of work is saved. Only rank 0 touches the file.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    path: PathBuf,
    kind: &'static str,
    settings: Value,
}

impl Checkpoint {
    /// The checkpoint at `path` for a `kind` of work, such as `"study"`, with these `settings`.
    ///
    /// Settings are compared by name, and one that is absent counts as `None`, so a later release
    /// may add optional ones. The state is not self-describing: a new layout needs a new `kind`.
    ///
    /// # Panics
    /// If the settings have no JSON form.
    pub fn new(path: impl Into<PathBuf>, kind: &'static str, settings: &impl Serialize) -> Self {
        let settings = serde_json::to_value(settings).expect("settings are plain data");
        Self { path: path.into(), kind, settings }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Collective: replaces the file with rank 0's `state`. A failure leaves the old file whole.
    pub fn save(&self, state: &impl Serialize, ranks: &dyn Communicator) -> Result<(), Error> {
        self.on_rank_0(ranks, "write", || {
            let body = encode(&(self.kind, self.settings.to_string(), state));
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let partial = self.path.with_added_extension("tpca-partial");
            let mut file = File::create(&partial)?;
            let mut checksum = crc32fast::Hasher::new();
            for part in [MAGIC, &VERSION.to_le_bytes(), &body] {
                checksum.update(part);
                file.write_all(part)?;
            }
            file.write_all(&checksum.finalize().to_le_bytes())?;
            file.sync_all().and_then(|()| fs::rename(partial, &self.path))
        })
    }

    /// Collective: the saved state on every rank, or `None` if there is no file.
    pub fn load<T: DeserializeOwned>(&self, ranks: &dyn Communicator) -> Result<Option<T>, Error> {
        let bytes = self.on_rank_0(ranks, "read", || {
            let Some(mut file) = unless_missing(File::open(&self.path))? else { return Ok(None) };
            let mut bytes = Vec::new();
            // Some other file may be of any size, and is refused by its first bytes.
            (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
            if bytes == MAGIC {
                file.read_to_end(&mut bytes)?;
            }
            Ok(Some(bytes))
        })?;
        if !gather(ranks, &bytes.is_some())[0] {
            return Ok(None);
        }
        let bytes = ranks.gather(&bytes.unwrap_or_default()).swap_remove(0);
        let refused = |reason| Error::Refused { path: self.path.clone(), reason };
        self.open(&bytes).map(Some).map_err(refused)
    }

    /// Collective: deletes the file, if there is one.
    pub fn remove(&self, ranks: &dyn Communicator) -> Result<(), Error> {
        self.on_rank_0(ranks, "remove", || unless_missing(fs::remove_file(&self.path))).map(drop)
    }

    fn on_rank_0<T: Default>(
        &self,
        ranks: &dyn Communicator,
        action: &'static str,
        work: impl FnOnce() -> io::Result<T>,
    ) -> Result<T, Error> {
        let result = if ranks.rank() == 0 { work() } else { Ok(T::default()) };
        agree(ranks, result.map_err(|source| Error::Io { action, path: self.path.clone(), source }))
    }

    /// The state in a file's `bytes`, or the reason to refuse it.
    fn open<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, String> {
        let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.into());
        }
        let (version, body) =
            checked.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or(DAMAGED)?;
        if u32::from_le_bytes(*version) != VERSION {
            return Err("was made by a later release of tpca: resume with that release".into());
        }
        let ((kind, settings), state): ((&str, &str), _) = decode(body).ok_or(DAMAGED)?;
        if kind != self.kind {
            return Err(format!(
                "holds work of the kind \"{kind}\", not \"{}\": use another folder",
                self.kind
            ));
        }
        let settings = serde_json::from_str(settings).map_err(|_| DAMAGED)?;
        if let Some(difference) = difference("settings", &settings, &self.settings) {
            return Err(format!("was made with {difference}: give the same settings"));
        }
        Ok(decode(state).ok_or(DAMAGED)?.0)
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Names the first setting that differs, with both of its values.
fn difference(name: &str, saved: &Value, given: &Value) -> Option<String> {
    if let (Some(old), Some(new)) = (saved.as_object(), given.as_object()) {
        let mut names = old.keys().chain(new.keys());
        return names.find_map(|name| difference(name, &saved[name], &given[name]));
    }
    let show = |value: &Value| match value.to_string() {
        _ if value.is_null() => "none".to_owned(),
        text if text.len() > MAX_SHOWN => format!("{text:.MAX_SHOWN$}..."),
        text => text,
    };
    (saved != given).then(|| format!("{name} = {}, not {}", show(saved), show(given)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tensor_core::Alone;

    use super::*;

    type State = (u64, Vec<f64>);

    /// Written byte by byte from the description of format 1. Every later release must open it.
    const FORMAT_1: &[u8] = b"tpca checkpoint\n\x01\0\0\0\x04test\x0a{\"seed\":7}\
        \xfb\x2c\x01\x01\0\0\0\0\0\0\xe0\x3f\x2b\x9b\x7b\x9d";

    fn checkpoint(folder: &tempfile::TempDir, settings: Value) -> Checkpoint {
        Checkpoint::new(folder.path().join("checkpoint"), "test", &settings)
    }

    fn refusal(checkpoint: &Checkpoint) -> String {
        let error = checkpoint.load::<State>(&Alone).unwrap_err();
        assert!(error.is_bad_input());
        error.to_string()
    }

    #[test]
    fn format_1_is_read_and_written() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = checkpoint(&folder, json!({"seed": 7}));
        assert_eq!(checkpoint.load::<State>(&Alone).unwrap(), None);
        checkpoint.save(&(300u64, vec![0.5]), &Alone).unwrap();
        assert_eq!(fs::read(checkpoint.path()).unwrap(), FORMAT_1);
        assert_eq!(checkpoint.load::<State>(&Alone).unwrap(), Some((300, vec![0.5])));
        checkpoint.remove(&Alone).unwrap();
        assert!(!checkpoint.path().exists());
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = checkpoint(&folder, json!({"seed": 7}));
        for at in 0..FORMAT_1.len() {
            let mut changed = FORMAT_1.to_vec();
            changed[at] ^= 0x10;
            for bytes in [&changed, &FORMAT_1[..at]] {
                fs::write(checkpoint.path(), bytes).unwrap();
                assert!(refusal(&checkpoint).contains("is damaged"));
            }
        }
    }

    #[test]
    fn the_setting_that_differs_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let saved = checkpoint(&folder, json!({"k": 3, "model": {"beta": [1.5]}}));
        saved.save(&State::default(), &Alone).unwrap();
        let other = checkpoint(&folder, json!({"k": 3, "model": {"beta": [2.5]}}));
        assert!(refusal(&other).contains("made with beta = [1.5], not [2.5]"));
        let other = Checkpoint { kind: "fit", ..saved };
        assert!(refusal(&other).contains(r#"kind "test", not "fit""#));
        let later = checkpoint(&folder, json!({"k": 3, "model": {"beta": [1.5]}, "added": null}));
        assert!(later.load::<State>(&Alone).is_ok());
    }
}

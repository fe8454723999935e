//! The checkpoint file.
//!
//! A file is [`CHECKPOINT_MAGIC`], the number of its format, its body, and a CRC-32 of all that came
//! before. The two numbers are little-endian.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tensor_core::{Communicator, agree};

use super::{
    encoding::{Identity, encode},
    v1,
};
use crate::{
    error::{Error, Result},
    folder::{CHECKPOINT_MAGIC, Staged},
};

const FORMAT: u32 = 2;
/// The most characters of a setting that a message shows.
const MAX_SHOWN: usize = 60;
/// The name of the settings whose lists may gain values; see [`Checkpoint::load_part`].
pub(crate) const GROWING: &str = "grid";
pub(super) const DAMAGED: &str = "is damaged: restore it from a copy";

/// The place where one piece of work is saved. Only rank 0 touches the file.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    identity: Identity,
    defaults: Value,
}

impl Checkpoint {
    /// The checkpoint at `path` for a `kind` of work with these resolved `settings`.
    ///
    /// A setting that a file lacks was added after it was written, and counts as in `defaults`.
    pub(crate) fn new<S: Serialize>(path: PathBuf, kind: &str, settings: &S, defaults: &S) -> Self {
        let identity = Identity { kind: kind.to_owned(), settings: json!(settings) };
        Self { path, identity, defaults: json!(defaults) }
    }

    /// Collective: replaces the file with rank 0's `state`. A failure leaves the old file whole.
    pub(crate) fn save(&self, state: &impl Serialize, ranks: &dyn Communicator) -> Result<()> {
        self.on_rank_0(ranks, "write", || {
            let (format, identity) = (FORMAT.to_le_bytes(), encode(&self.identity));
            let bytes = [CHECKPOINT_MAGIC, &format, &identity, &encode(state)].concat();
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let written = Staged::write(&self.path, |file| {
                file.write_all(&bytes)?;
                file.write_all(&crc32fast::hash(&bytes).to_le_bytes())
            });
            written?.commit()
        })
    }

    /// Collective: the saved state on every rank, or `None` if there is no file.
    pub(crate) fn load<T: DeserializeOwned>(&self, ranks: &dyn Communicator) -> Result<Option<T>> {
        self.read(ranks, false)
    }

    /// Collective: the same, where the file may lack some values of the [`GROWING`] lists.
    pub(crate) fn load_part<T: DeserializeOwned>(
        &self,
        ranks: &dyn Communicator,
    ) -> Result<Option<T>> {
        self.read(ranks, true)
    }

    fn read<T: DeserializeOwned>(
        &self,
        ranks: &dyn Communicator,
        grows: bool,
    ) -> Result<Option<T>> {
        let bytes = self.on_rank_0(ranks, "read", || {
            let Some(mut file) = unless_missing(File::open(&self.path))? else { return Ok(vec![]) };
            // A first byte tells the other ranks an empty file from none.
            let mut bytes = vec![1];
            // Some other file may be of any size, and is refused by its first bytes.
            (&file).take(CHECKPOINT_MAGIC.len() as u64).read_to_end(&mut bytes)?;
            if bytes.ends_with(CHECKPOINT_MAGIC) {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        })?;
        let bytes = ranks.gather(&bytes).swap_remove(0);
        let opened = bytes.split_first().map(|(_, bytes)| self.open(bytes, grows));
        opened.transpose().map_err(|reason| refusal(&self.path, &reason))
    }

    /// Collective: deletes the file, if there is one.
    pub(crate) fn remove(&self, ranks: &dyn Communicator) -> Result<()> {
        self.on_rank_0(ranks, "remove", || unless_missing(fs::remove_file(&self.path))).map(drop)
    }

    fn on_rank_0<T: Default>(
        &self,
        ranks: &dyn Communicator,
        action: &str,
        work: impl FnOnce() -> io::Result<T>,
    ) -> Result<T> {
        let result = if ranks.rank() == 0 { work() } else { Ok(T::default()) };
        agree(ranks, result.map_err(|error| failure(action, &self.path, &error)))
    }

    /// The state in a file's `bytes`, or the reason to refuse it.
    fn open<T: DeserializeOwned>(&self, bytes: &[u8], grows: bool) -> Result<T, String> {
        let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED.into());
        }
        let rest = checked.strip_prefix(CHECKPOINT_MAGIC);
        let (format, body) = rest.and_then(<[u8]>::split_first_chunk).ok_or(DAMAGED)?;
        let mut body = match u32::from_le_bytes(*format) {
            1 => &v1::upgrade(body).ok_or(DAMAGED)?[..],
            FORMAT => body,
            _ => return Err("was made by a later release of tpca: resume with that release".into()),
        };
        let (mut saved, own): (Identity, _) =
            (rmp_serde::from_read(&mut body).or(Err(DAMAGED))?, &self.identity);
        if saved.kind != own.kind {
            let (saved, own) = (saved.kind, &own.kind);
            return Err(format!(
                "holds work of the kind {saved:?}, not {own:?}: use another folder"
            ));
        }
        if grows {
            grow(&mut saved.settings[GROWING], &own.settings[GROWING]);
        }
        match difference("settings", &saved.settings, &own.settings, &self.defaults) {
            Some(difference) => Err(format!("was made with {difference}: give the same settings")),
            None => Ok(rmp_serde::from_slice(body).or(Err(DAMAGED))?),
        }
    }
}

/// The checkpoint at `path` cannot be resumed from, for a `reason` that ends with a way out.
pub(crate) fn refusal(path: &Path, reason: &str) -> Error {
    let path = path.display();
    Error::bad_input(format_args!("the checkpoint {path} {reason}, or delete it to start afresh"))
}

pub(super) fn failure(action: &str, path: &Path, error: &io::Error) -> Error {
    Error::failure(format_args!("cannot {action} the checkpoint {}: {error}", path.display()))
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces each list of `saved` with that of `given`, where that has all of its values. An empty
/// list is a setting of its own.
fn grow(saved: &mut Value, given: &Value) {
    for (name, saved) in saved.as_object_mut().into_iter().flatten() {
        let Some((old, new)) = saved.as_array().zip(given[name].as_array()) else { continue };
        let new: HashSet<_> = new.iter().collect();
        if !old.is_empty() && old.iter().all(|value| new.contains(value)) {
            saved.clone_from(&given[name]);
        }
    }
}

/// Names the first setting that differs, with both of its values.
fn difference(name: &str, saved: &Value, given: &Value, default: &Value) -> Option<String> {
    if let (Some(saved), Some(given)) = (saved.as_object(), given.as_object()) {
        return given.iter().find_map(|(name, given)| {
            difference(name, saved.get(name).unwrap_or(&default[name]), given, &default[name])
        });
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
    use tensor_core::Alone;

    use super::*;
    use crate::ErrorKind;

    fn checkpoint(folder: &tempfile::TempDir, kind: &str, settings: Value) -> Checkpoint {
        let defaults = json!({"model": {"law": "gaussian"}});
        Checkpoint::new(folder.path().join("checkpoint"), kind, &settings, &defaults)
    }

    fn refusal(checkpoint: &Checkpoint) -> String {
        let error = checkpoint.load::<Vec<f64>>(&Alone).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadInput);
        error.to_string()
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = checkpoint(&folder, "test", json!({"seed": 7}));
        assert_eq!(checkpoint.load::<Vec<f64>>(&Alone).unwrap(), None);
        checkpoint.save(&[0.1, f64::INFINITY], &Alone).unwrap();
        assert_eq!(checkpoint.load(&Alone).unwrap(), Some(vec![0.1, f64::INFINITY]));
        let whole = fs::read(&checkpoint.path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 0x10;
            for bytes in [&changed, &whole[..at]] {
                fs::write(&checkpoint.path, bytes).unwrap();
                assert!(refusal(&checkpoint).contains("is damaged"));
            }
        }
    }

    #[test]
    fn a_setting_that_differs_is_named_and_a_later_one_counts_as_its_default() {
        let folder = tempfile::tempdir().unwrap();
        let with = |kind, model| checkpoint(&folder, kind, json!({"k": 3, "model": model}));
        with("test", json!({"beta": [1.5]})).save(&[0.5], &Alone).unwrap();
        let later = with("test", json!({"beta": [1.5], "law": "gaussian", "added": null}));
        assert_eq!(later.load(&Alone).unwrap(), Some(vec![0.5]));
        for (kind, model, cause) in [
            ("test", json!({"beta": [2.5]}), "made with beta = [1.5], not [2.5]"),
            ("test", json!({"beta": [1.5], "law": "signs"}), r#"law = "gaussian", not "signs""#),
            ("fit", json!({"beta": [1.5]}), r#"kind "test", not "fit""#),
        ] {
            assert!(refusal(&with(kind, model)).contains(cause));
        }
    }
}

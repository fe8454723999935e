//! The report, the JSON object and the files of `--out`. Only rank 0 prints or writes.

use std::{
    cell::RefCell,
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use atomic_write_file::AtomicWriteFile;
use serde::Serialize;
use serde_json::{Value, json};
use tensor_core::Precision;

use crate::{
    error::{Error, Result},
    flags::Flags,
    folder::{self, Claim, RESULT, clear, probe},
    plot::Figure,
};

/// Raised when a field of the JSON object changes its meaning or goes away.
const SCHEMA: u32 = 1;

pub(crate) struct Output {
    speaks: bool,
    json: bool,
    seed: u64,
    precision: Precision,
    folder: Option<PathBuf>,
    /// The fields of the JSON object that describe the run.
    heading: Value,
    started: Instant,
    /// Files that are written, and get their names only when the whole result is there.
    pending: RefCell<Vec<(String, AtomicWriteFile)>>,
}

impl Output {
    /// Makes the folder of `--out` and tries a file in it, so that no work is done in vain.
    pub(crate) fn new(flags: &Flags, speaks: bool, heading: Value) -> Result<Self> {
        let folder = flags.out.clone().filter(|_| speaks && !flags.dry_run);
        if let Some(folder) = &folder {
            probe(folder).map_err(|error| unwritable(folder, &error))?;
        }
        let (json, seed, started) = (flags.json, flags.seed, Instant::now());
        let precision = flags.precision.unwrap_or_default();
        Ok(Self {
            speaks,
            json,
            seed,
            precision,
            folder,
            heading,
            started,
            pending: RefCell::default(),
        })
    }

    /// Whether this rank keeps files. If not, there is no need to draw plots.
    pub(crate) fn keeps_files(&self) -> bool {
        self.folder.is_some()
    }

    /// Makes the [`claim`](folder::claim) on `--out`, if this rank keeps files.
    pub(crate) fn claim(&self, claim: Claim) -> Result<()> {
        let arguments = self.heading["arguments"].as_array().into_iter().flatten();
        let arguments: Vec<_> = arguments.filter_map(Value::as_str).collect();
        self.folder.as_ref().map_or(Ok(()), |path| folder::claim(path, claim, &arguments))
    }

    /// Writes a file of `--out`, which appears when the command [finishes](Self::finish).
    pub(crate) fn write(
        &self,
        name: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let path = folder.join(name);
        let written = AtomicWriteFile::open(&path).and_then(|file| {
            let mut writer = BufWriter::new(file);
            contents(&mut writer)?;
            Ok(writer.into_inner()?)
        });
        let file = written.map_err(|error| unwritable(&path, &error))?;
        self.pending.borrow_mut().push((name.to_owned(), file));
        Ok(())
    }

    /// [Writes](Self::write) a table. Rows that are structs get their field names as its header.
    pub(crate) fn csv(&self, name: &str, rows: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.write(name, |file| {
            let mut table = csv::Writer::from_writer(file);
            rows.into_iter().try_for_each(|row| table.serialize(row))?;
            table.flush()
        })
    }

    /// [Writes](Self::write) a figure as `name`.svg and `name`.png.
    pub(crate) fn figure(&self, name: &str, figure: &Figure) -> Result<()> {
        self.write(&format!("{name}.svg"), |file| file.write_all(figure.svg().as_bytes()))?;
        self.write(&format!("{name}.png"), |file| file.write_all(&figure.png()?))
    }

    /// Ends a command: prints its `report` or its JSON object, and puts its files in place.
    ///
    /// The object has the fields of `result`, after `settings` with the seed and the precision, and
    /// `timings` with the total. All three are structs or maps, or `()` for nothing.
    pub(crate) fn finish(
        &self,
        settings: &impl Serialize,
        timings: &impl Serialize,
        result: &impl Serialize,
        report: impl FnOnce() -> String,
    ) -> Result<()> {
        if !self.speaks {
            return Ok(());
        }
        let mut object = Vec::new();
        if self.json || self.keeps_files() {
            let mut settings = with_field(settings, "seed", json!(self.seed));
            // A command that reads a tensor has the precision of its file by default.
            if settings["precision"].is_null() {
                settings["precision"] = json!(self.precision);
            }
            let envelope = Envelope {
                schema: SCHEMA,
                version: env!("CARGO_PKG_VERSION"),
                heading: &self.heading,
                settings,
                timings: with_field(timings, "total", json!(self.started.elapsed().as_secs_f64())),
                files: self.pending.borrow().iter().map(|(name, _)| name.clone()).collect(),
                result,
            };
            serde_json::to_writer(&mut object, &envelope).map_err(Error::failure)?;
            object.push(b'\n');
        }
        // Each is tried even if the other fails, so that the work is lost only if both do.
        let kept = self.write(RESULT, |file| file.write_all(&object)).and_then(|()| self.commit());
        kept.and(self.print(&if self.json { object } else { report().into_bytes() }))
    }

    /// Prints on stdout. A reader that has left, as `head` does, is no failure.
    pub(crate) fn print(&self, text: &[u8]) -> Result<()> {
        if !self.speaks {
            return Ok(());
        }
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failure(format_args!("cannot write to stdout: {error}")))
            }
            _ => Ok(()),
        }
    }

    fn commit(&self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let failed = |error| unwritable(folder, &error);
        let pending = self.pending.take();
        // A network file system may report a full disk only now, while an old result is whole.
        pending.iter().try_for_each(|(_, file)| file.sync_all()).map_err(failed)?;
        // An old result.json must not vouch for a mix of old and new files.
        clear(folder, &pending.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
        pending.into_iter().try_for_each(|(_, file)| file.commit()).map_err(failed)
    }
}

#[derive(Serialize)]
struct Envelope<'a, R> {
    schema: u32,
    version: &'static str,
    #[serde(flatten)]
    heading: &'a Value,
    settings: Value,
    timings: Value,
    files: Vec<String>,
    #[serde(flatten)]
    result: R,
}

fn with_field(fields: &impl Serialize, name: &str, value: Value) -> Value {
    // Only a path that is not Unicode fails, which is no reason to lose a result.
    let mut fields = serde_json::to_value(fields).unwrap_or_default();
    fields[name] = value;
    fields
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    let cause = format!("cannot write to {}: {error}", path.display());
    match error.kind() {
        ErrorKind::PermissionDenied
        | ErrorKind::ReadOnlyFilesystem
        | ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::AlreadyExists => {
            Error::bad_input(format_args!("{cause}; give --out a folder that you can write to"))
        }
        _ => Error::failure(format_args!("{cause}; make room, or give --out another folder")),
    }
}

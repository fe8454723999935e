//! The report, the JSON object and the files of `--out`. Only rank 0 prints or writes.

use std::{
    cell::RefCell,
    io::{self, ErrorKind, Write},
    path::PathBuf,
    time::Instant,
};

use jobs::{Claim, Folder, RESULT};
use serde::Serialize;
use serde_json::{Value, json};
use tensor_core::Precision;

use crate::{
    error::{Error, Result},
    flags::Flags,
    plot::Figure,
};

/// Raised when a field of the JSON object changes its meaning or goes away.
const SCHEMA: u32 = 1;

pub(crate) struct Output {
    speaks: bool,
    json: bool,
    seed: u64,
    precision: Precision,
    folder: Option<RefCell<Folder>>,
    /// The fields of the JSON object that describe the run.
    heading: Value,
    started: Instant,
}

impl Output {
    /// Makes the folder of `--out` and tries a file in it, so that no work is done in vain.
    pub(crate) fn new(flags: &Flags, speaks: bool, heading: Value) -> Result<Self> {
        let arguments = heading["arguments"].as_array().into_iter().flatten();
        let values = arguments.filter_map(Value::as_str).flat_map(|text| {
            [text, text.split_once('=').map_or(text, |(_, value)| value)].map(PathBuf::from)
        });
        let folder = flags.out.as_ref().filter(|_| speaks && !flags.dry_run);
        let folder = folder.map(|path| Folder::open(path, values.collect()).map(RefCell::new));
        let folder = folder.transpose()?;
        let (json, seed, started) = (flags.json, flags.seed, Instant::now());
        let precision = flags.precision.unwrap_or_default();
        Ok(Self { speaks, json, seed, precision, folder, heading, started })
    }

    /// Whether this rank keeps files. If not, there is no need to draw plots.
    pub(crate) fn keeps_files(&self) -> bool {
        self.folder.is_some()
    }

    pub(crate) fn is_unguarded(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| !folder.borrow().is_locked())
    }

    fn in_folder(&self, work: impl FnOnce(&mut Folder) -> Result<()>) -> Result<()> {
        self.folder.as_ref().map_or(Ok(()), |folder| work(&mut folder.borrow_mut()))
    }

    /// Fails if `--out` cannot take a result with these files.
    pub(crate) fn check(&self, names: &[String]) -> Result<()> {
        self.in_folder(|folder| folder.check(names))
    }

    /// Makes the [`claim`](Folder::claim) on `--out`, if this rank keeps files.
    pub(crate) fn claim(&self, claim: Claim) -> Result<()> {
        self.in_folder(|folder| folder.claim(claim))
    }

    /// Writes a file of `--out`, which appears when the command [finishes](Self::finish).
    pub(crate) fn write(
        &self,
        name: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.in_folder(|folder| folder.write(name, contents))
    }

    /// [Writes](Self::write) a table. Rows that are structs get their field names as its header.
    pub(crate) fn csv(&self, name: &str, rows: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.in_folder(|folder| folder.csv(name, rows))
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
                files: self.folder.iter().flat_map(|folder| folder.borrow().written()).collect(),
                result,
            };
            serde_json::to_writer(&mut object, &envelope).map_err(Error::failure)?;
            object.push(b'\n');
        }
        // Each is tried even if the other fails, so that the work is lost only if both do.
        let kept = self
            .write(RESULT, |file| file.write_all(&object))
            .and_then(|()| self.in_folder(Folder::commit));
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

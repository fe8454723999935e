//! `generate`: writes the tensor that `simulate` fits.

use std::{
    convert::Infallible,
    fmt::Display,
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Planted};
use tensor_core::{Precision, RowSource, Shape, share};

use crate::{
    error::{Error, Result},
    folder::{Folder, Lock, RESULT, Staged, Work, same_place},
    frame::{
        command::Command,
        context::{Context, size},
        dry_run::{Plan, Planned},
        settings::{Check, require},
    },
    model::ModelOptions,
    starts::Rows,
};

/// A dry run times a slab of about this many cells: some hundredths of a second.
const TIMED_CELLS: f64 = 2e6;

/// Writes the tensor that [`Simulate`](crate::Simulate) would fit, as a .npy file on a disk that all
/// ranks share.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Generate {
    /// A file for the planted spikes, one in each row.
    pub truth: Option<PathBuf>,
    /// The tensor.
    #[serde(flatten)]
    pub model: ModelOptions,
}

/// The result of [`Generate`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GenerateResult {
    /// The length of each mode.
    pub n: usize,
    /// The order.
    pub k: usize,
    /// The strength of each spike.
    pub beta: Vec<f64>,
    /// The type of the entries.
    pub precision: Precision,
    /// Their size.
    pub bytes: u64,
    /// The file that holds them.
    #[serde(skip)]
    pub file: PathBuf,
}

impl Check for Generate {
    fn check(&self) -> Result<()> {
        self.model.check()
    }
}

impl Generate {
    /// The tensor, its file, and the bytes that a rank needs: two folded rows for each thread.
    fn plant(&self, file: &Path, context: &mut Context) -> Result<(Planted, GenerateResult, u64)> {
        context.settings["file"] = json!(file.to_string_lossy());
        let (model, precision) = (self.model.plant(context)?, context.precision());
        let (shape, beta) = (model.shape(), model.strengths().to_vec());
        let largest = if precision == Precision::F32 { f32::MAX.into() } else { f64::MAX / 1e4 };
        let is_finite = beta.iter().map(|beta| beta.abs()).sum::<f64>() <= largest;
        require(is_finite, "beta", "it is too large for the entries of the file to be finite")?;
        let row = (shape.stride() * size_of::<f64>()) as u64;
        let memory = row.saturating_mul(2 * context.resources.threads.min(shape.n()) as u64);
        context.require_memory(memory, "writing this tensor", "`threads` or `n`")?;
        let (n, k, bytes) = (shape.n(), shape.order(), shape.cells() * precision.bytes() as u64);
        Ok((model, GenerateResult { n, k, beta, precision, bytes, file: file.to_owned() }, memory))
    }

    /// Takes the files to write from other runs, and refuses any that has another use in this one.
    fn lock(&self, file: &Path, context: &Context) -> Result<Vec<Lock>> {
        let (mut used, mut locks) = (self.reads(&file), Vec::new());
        used.extend(context.general.out.as_ref().map(|folder| folder.join(RESULT)));
        for (name, path) in [("", Some(file)), ("`truth` ", self.truth.as_deref())] {
            let Some(path) = path else { continue };
            let refuse = |why: &dyn Display| {
                Error::bad_input(format_args!("cannot write {name}{}: {why}", path.display()))
            };
            let own = [path.to_owned(), path.with_added_extension("partial")];
            if used.iter().any(|other| own.iter().any(|own| same_place(other, own))) {
                return Err(refuse(&"this command reads that file, or writes another to it"));
            }
            if path.exists() && !path.is_file() {
                return Err(refuse(&"it is not a regular file"));
            }
            let lock = Lock::take(&path.canonicalize().unwrap_or(path.to_owned()));
            locks
                .push(lock.map_err(|e| refuse(&e))?.ok_or(refuse(&"it is in use by another run"))?);
            used.extend(own);
        }
        Ok(locks)
    }
}

impl Command for Generate {
    const NAME: &'static str = "generate";
    const WORK: Work = Work::Tensor;
    type Data<'a> = &'a Path;
    type Setup = Planted;
    type Output = GenerateResult;

    fn reads(&self, _: &&Path) -> Vec<PathBuf> {
        Rows::files([self.model.signal.as_ref()])
    }

    fn tables(&self) -> Vec<String> {
        Vec::new()
    }

    fn plan(
        &self,
        file: &Path,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(Planted, Plan)> {
        let (model, result, bytes_per_rank) = self.plant(file, context)?;
        let Planned { ranks, cores } = Planned::new(context, ranks);
        let seconds = seconds_per_slab(&model)? * result.n.div_ceil(ranks * cores) as f64;
        let assumption = format!("if the disk keeps up with a file of {}", size(result.bytes));
        Ok((
            model,
            Plan { bytes_per_rank, ranks_needed: 1, seconds, assumption, ranks, parts: None },
        ))
    }

    fn run(&self, file: &Path, context: &mut Context) -> Result<(Planted, GenerateResult)> {
        let (model, result, _) = self.plant(file, context)?;
        let (ranks, observer, is_stopping) =
            (context.ranks, context.observer, context.is_stopping());
        let _locks =
            context.agree((ranks.rank() == 0).then(|| self.lock(file, context)).transpose())?;
        // The spikes are written before the long work, and get their name only after it.
        let unwritten = |error| Error::failure(format_args!("cannot write `truth`: {error}"));
        let truth = self.truth.as_ref().filter(|_| ranks.rank() == 0).map(|path| {
            // A symbolic link stays, and its target is replaced.
            let path = &path.canonicalize().unwrap_or_else(|_| path.clone());
            Staged::write(path, |file| tensor_io::write_vectors(file, model.spikes()))
                .map_err(unwritten)
        });
        let truth = context.agree(truth.transpose())?;

        let (slabs, done) = (share(result.n, ranks.rank(), ranks.size()).len(), AtomicU64::new(0));
        let written =
            tensor_io::write_tensor(file, model.shape(), result.precision, ranks, |row, slab| {
                model.unfold(row, |cells| match is_stopping() {
                    true => Err(io::Error::other("the run was stopped, and nothing was kept")),
                    false => slab.write(cells),
                })?;
                observer.progress("Writing", done.fetch_add(1, Relaxed) + 1, slabs as u64);
                Ok(())
            });
        written?;
        context.agree(truth.map_or(Ok(()), Staged::commit).map_err(unwritten))?;
        Ok((model, result))
    }

    fn write(_: &Planted, _: &GenerateResult, _: &mut Folder) -> Result<()> {
        Ok(())
    }
}

/// Times a slab of a smaller tensor of the same kind.
fn seconds_per_slab(model: &Planted) -> Result<f64> {
    let (n, degree) = (model.shape().n(), model.shape().order() as i32 - 1);
    let side = n.min(TIMED_CELLS.powf(f64::from(degree).recip()) as usize);
    let shape = Shape::new(side, model.shape().order())?;
    let small = Planted::pure_noise(shape, model.noise(), Key::new(0));
    let started = Instant::now();
    let Ok(()) = small.unfold::<Infallible>(0, |_| Ok(()));
    Ok(started.elapsed().as_secs_f64() * (n as f64 / side as f64).powi(degree))
}

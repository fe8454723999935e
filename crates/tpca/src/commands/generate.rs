//! `generate`: writes the tensor that `simulate` fits.

use std::{
    convert::Infallible,
    fmt::Display,
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use jobs::{Claim, Lock, RESULT, Staged, same_place};
use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Planted};
use tensor_core::{Precision, RowSource, Shape, share};

use crate::{
    context::Context,
    dry_run::Plan,
    error::{Error, Result},
    model, text,
};

/// A dry run times a slab of about this many cells: some hundredths of a second.
const TIMED_CELLS: f64 = 2e6;

const EXAMPLES: &str = "\
Examples:
  tpca generate x.npy --n 200 --beta 8 --truth v.npy    one spike, and the vector that was planted
  tpca generate x.npy --k 4 --n 50 --beta 20,-15        two spikes, one of them negative
  mpirun -n 64 tpca-dist generate x.npy --n 3000        each rank writes its own slabs";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The file to write, on a disk that all ranks share
    #[arg(value_name = "OUT.npy")]
    file: PathBuf,

    /// Also write the planted spikes, one per row
    #[arg(long, value_name = "V.npy")]
    truth: Option<PathBuf>,

    #[command(flatten)]
    #[serde(flatten)]
    model: model::Args,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    context.agree(context.output.claim(Claim::Tensor))?;
    let model = args.model.plant(context)?;
    let (shape, precision) = (model.shape(), context.flags.precision.unwrap_or_default());
    let bytes = shape.cells() * precision.bytes() as u64;
    let strongest: f64 = model.strengths().iter().map(|beta| beta.abs()).sum();
    if strongest > if precision == Precision::F32 { f32::MAX.into() } else { f64::MAX / 1e4 } {
        return Err(Error::bad_input(
            "--beta is too large for the entries of the file to be finite",
        ));
    }
    let (words, size) = (args.model.describe(&model), text::bytes(bytes));
    let memory = context.agree(working_memory(shape, context))?;
    if context.flags.dry_run {
        let slabs = shape.n().div_ceil(context.planned_ranks() * context.planned_cores());
        let plan = Plan {
            bytes_per_rank: memory,
            ranks_needed: 1,
            seconds: seconds_per_slab(&model)? * slabs as f64,
            assumption: format!("if the disk keeps up with a file of {size}"),
        };
        return plan.finish(context, args, &format!("Model: {words}"));
    }
    let result = json!({
        "n": shape.n(), "k": shape.order(), "beta": model.strengths(),
        "precision": precision, "bytes": bytes,
    });

    let writes = context.ranks.rank() == 0;
    let _locks = context.agree(writes.then(|| lock_outputs(args, context)).transpose())?;
    let truth = args.truth.as_deref().filter(|_| writes);
    let truth = context.agree(truth.map(|path| write_truth(path, &model)).transpose())?;
    write_tensor(&args.file, &model, precision, context)?;
    if let Some(file) = truth {
        file.commit()
            .map_err(|error| Error::failure(format_args!("cannot write --truth: {error}")))?;
    }
    context.finish(args, &(), &result, || {
        let spikes =
            args.truth.as_ref().map(|path| format!(", and its spikes to {}", path.display()));
        let file = args.file.display();
        format!(
            "Model: {words}\nWrote the tensor to {file} ({size}){}.\n",
            spikes.unwrap_or_default()
        )
    })
}

/// The bytes that a rank needs: two folded rows for each thread.
fn working_memory(shape: Shape, context: &Context) -> Result<u64> {
    let row = (shape.stride() * size_of::<f64>()) as u64;
    let needed = row.saturating_mul(2 * context.threads.min(shape.n()) as u64);
    match context.memory_limit {
        Some(limit) if needed > limit => Err(Error::bad_input(format_args!(
            "writing this tensor needs {} per rank, but a rank may use {}: lower --threads or --n",
            text::bytes(needed),
            text::bytes(limit)
        ))),
        _ => Ok(needed),
    }
}

/// Takes the files to write from other runs, and refuses any that has another use in this one.
fn lock_outputs(args: &Args, context: &Context) -> Result<Vec<Lock>> {
    let result = context.flags.out.as_ref().map(|folder| folder.join(RESULT));
    let partial = args.file.with_added_extension("partial");
    let mut used: Vec<&Path> = args.model.signal.iter().chain(&result).map(AsRef::as_ref).collect();
    used.push(&partial);
    let mut locks = Vec::new();
    for (flag, path) in [("", Some(&args.file)), ("`truth` ", args.truth.as_ref())] {
        let Some(path) = path else { continue };
        let refuse = |why: &dyn Display| {
            Error::bad_input(format_args!("cannot write {flag}{}: {why}", path.display()))
        };
        if used.iter().any(|other| same_place(other, path)) {
            return Err(refuse(&"this command reads that file, or writes another to it"));
        }
        if path.exists() && !path.is_file() {
            return Err(refuse(&"it is not a regular file"));
        }
        let lock = Lock::take(&path.canonicalize().unwrap_or(path.clone()));
        locks.push(lock.map_err(|e| refuse(&e))?.ok_or(refuse(&"it is in use by another run"))?);
        used.push(path);
    }
    Ok(locks)
}

/// Writes the spikes before the long work, to a file that gets its name only after it.
fn write_truth(path: &Path, model: &Planted) -> Result<Staged> {
    Staged::write(path, |file| tensor_io::write_vectors(file, model.spikes())).map_err(|error| {
        Error::failure(format_args!("cannot write `truth` {}: {error}", path.display()))
    })
}

fn write_tensor(
    path: &Path,
    model: &Planted,
    precision: Precision,
    context: &Context,
) -> Result<()> {
    let (shape, ranks, progress) = (model.shape(), context.ranks, &context.progress);
    let slabs = share(shape.n(), ranks.rank(), ranks.size()).len() as u64;
    let (stop, done) = (&context.stop, AtomicU64::new(0));
    Ok(tensor_io::write_tensor(path, shape, precision, ranks, |row, slab| {
        model.unfold(row, |cells| match stop.load(Relaxed) {
            true => Err(io::Error::other("a signal stopped the run, and nothing was kept")),
            false => slab.write(cells),
        })?;
        progress.report("Writing", done.fetch_add(1, Relaxed) + 1, slabs);
        Ok(())
    })?)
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

//! What `fit`, `simulate` and `eig` share: from flags and a source of rows to a finished result.

mod file;
mod flags;
mod format_1;
mod passes;
mod pictures;
mod report;
mod result;
mod tables;
mod trace;

use inference::{Level, Options, fit_from};
use power_iter::Until;
use serde::Serialize;
use serde_json::{Value, json};
use spiked_model::Planted;
use tensor_core::{Precision, RowSource, Vectors};

pub(crate) use self::{
    file::FileArgs,
    flags::{InferenceArgs, IterationArgs},
    passes::{Passes, Work},
    report::{resources, runs_in_words},
    tables::cell,
    trace::Trace,
};
use crate::{context::Context, error::Result};

/// The tensor to fit, apart from its entries.
pub(crate) struct Subject<'a> {
    /// The first line of the report.
    pub description: String,
    pub precision: Precision,
    /// The size of its file; `None` if it is drawn.
    pub file_bytes: Option<u64>,
    /// The number of its first index.
    pub index_base: usize,
    /// What was planted in it, if that is known.
    pub truth: Option<&'a Planted>,
}

/// The flags, checked against the tensor and with their files read.
struct Request {
    options: Options,
    /// Where the runs start, in words.
    start: String,
    level: Level,
    functionals: Vectors,
    /// Counted from 0.
    contrasts: Vec<[usize; 2]>,
}

/// Collective: fits `source`, and reports. `args` are all the flags of the command.
pub(crate) fn fit(
    context: &Context,
    args: &impl Serialize,
    (iteration, inference): (&IterationArgs, &InferenceArgs),
    overlapping_starts: Option<(f64, Vectors)>,
    subject: &Subject,
    source: impl RowSource,
) -> Result<()> {
    let n = source.shape().n();
    let request = inference.request(iteration, overlapping_starts, subject, n, context);
    let request = context.agree(request)?;
    let until = request.options.until(subject.precision);
    let settings = settings(args, result::method(&request, subject.precision), subject);
    let mut passes = Passes::new(context, Work::Fit, &settings, subject.precision)?;
    if context.flags.dry_run {
        return passes.dry_run(
            source.shape(),
            subject,
            expected_passes(&request.options, until),
            request.options.starts,
        );
    }

    let mut tensor = passes.load(source)?;
    let mending = if tensor.mended() { " but for a few cells; symmetrised" } else { "" };
    let subject = &Subject { description: subject.description.clone() + mending, ..*subject };
    if iteration.tol.is_some_and(|asked| asked < until.tolerance()) {
        let used = until.tolerance();
        context.progress.note(&format!("--tol is raised to {used:.1e}: less is lost in rounding"));
    }
    let trace = Trace::new(
        subject.truth.map(Planted::spikes),
        iteration.trace || context.flags.out.is_some(),
    );
    let (fit, trace) = passes.finish(&mut tensor, trace, |tensor, snapshot, observer| {
        fit_from(tensor, &request.options, snapshot, observer)
    })?;

    let outcome = result::Outcome::new(&tensor, subject, &request, &fit, &trace, iteration.trace);
    if context.output.keeps_files() {
        tables::write(&context.output, &outcome)?;
        pictures::write(&context.output, &outcome, &trace)?;
    }
    if iteration.trace {
        trace.write(&context.output)?;
    }
    context.finish(&settings, &tensor.timings(), &outcome, || {
        let steps = trace.table(iteration.trace, &context.output);
        report::report(subject, &request, &outcome, &fit.model)
            + &steps
            + &resources(context, &tensor)
    })?;
    passes.forget()
}

/// All that repeats a run. A path that is not Unicode has no JSON form, and leaves the flags null.
pub(crate) fn settings(args: &impl Serialize, method: impl Serialize, subject: &Subject) -> Value {
    let flags = serde_json::to_value(args).unwrap_or_default();
    json!({"flags": flags, "method": method, "precision": subject.precision})
}

/// About what finding one spike takes: twelve passes each to unfold and to converge, and as many
/// again to find nothing more.
fn expected_passes(options: &Options, until: Until) -> usize {
    const STAGE: usize = 12;
    match (until, options.patience()) {
        (Until::Steps(steps), _) => steps + 1,
        (_, Some(patience)) => 3 * STAGE + patience.min(until.max_iterations()),
        (_, None) => until.max_iterations().min(2 * STAGE),
    }
}

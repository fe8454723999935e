//! The search for spikes, as `fit` and `simulate` plan and run it.

use inference::{Start, fit_from};
use power_iter::Until;
use serde_json::{Value, json};
use tensor_core::RowSource;
use tensor_io::Input;

use super::{
    options::FitSetup,
    outliers,
    passes::{self, checksum},
    result::FitResult,
    trace::Trace,
};
use crate::{
    error::Result,
    frame::{context::Context, dry_run::Plan},
};

/// Finding one spike takes about this many passes each to unfold, to converge, and to unfold again.
const STAGE_PASSES: usize = 12;

/// About the vectors that a search for one spike holds at once: some for each start, and the others
/// for an unfolding and for its measures of the noise.
fn held(setup: &FitSetup) -> usize {
    10 * setup.options.starts + 48
}

/// Collective: what a search that finds one spike would need.
pub(crate) fn plan(
    (setup, source): (FitSetup, impl RowSource),
    context: &mut Context,
    ranks: Option<usize>,
) -> Result<(FitSetup, Plan)> {
    let FitSetup { options, subject, .. } = &setup;
    let passes = match (options.until(subject.precision), options.patience()) {
        (Until::Steps(steps), _) => steps.saturating_add(1),
        (until, Some(patience)) => 3 * STAGE_PASSES + patience.min(until.max_iterations()),
        (until, None) => until.max_iterations().min(2 * STAGE_PASSES),
    };
    passes::record(context, subject, method(&setup));
    context.rough_copy = options.may_look_roughly();
    let plan =
        passes::plan(context, &source, subject, ranks, [passes, options.starts, held(&setup)])?;
    Ok((setup, plan))
}

/// Collective: fits `source`, which is the user's `input` unless it is drawn.
pub(crate) fn run(
    mut setup: FitSetup,
    source: impl RowSource,
    input: Option<&Input>,
    context: &mut Context,
) -> Result<(FitSetup, FitResult)> {
    context.rough_copy = setup.options.may_look_roughly();
    let mut tensor = passes::load(source, &setup.subject, context, held(&setup))?;
    setup.subject.refuted = tensor.mended();
    let FitSetup { options, subject, .. } = &setup;
    let used = options.until(subject.precision).tolerance();
    if options.tolerance.is_some_and(|asked| asked < used) {
        context.observer.note(&format!("`tol` is raised to {used:.1e}: less is lost in rounding"));
    }
    // The picture of the convergence needs every step too.
    let trace = Trace::new(
        subject.planted.as_ref().map(|model| model.spikes()),
        setup.trace,
        context.general.out.is_some() || context.general.keep_steps,
    );
    let defaults = (&Default::default(), &Default::default());
    let default = FitSetup::new(defaults, None, subject.clone(), context.general.seed)?;
    let settings = [identity(&setup), identity(&default)];
    let (fit, trace) = passes::follow(
        context,
        "fit",
        settings,
        tensor.data(),
        trace,
        |tensor, from, observer| fit_from(tensor, options, from, observer),
    )?;
    passes::record(context, subject, method(&setup));
    context.timings = json!(tensor.timings());
    let outliers = match input {
        Some(input) => context.agree(outliers::look_up(&fit, input))?,
        None => outliers::as_averaged(&fit),
    };
    let result = FitResult::new(&tensor, &setup, &fit, outliers, trace);
    Ok((setup, result))
}

/// All that decides the course of a search, under the names of the settings. What only shapes the
/// result, as `level` does, may change when it is resumed.
fn identity(FitSetup { options, subject, .. }: &FitSetup) -> Value {
    let until = options.until(subject.precision);
    let (init, given) = match &options.start {
        Start::Unfolding => ("unfolding", None),
        Start::Trace => ("trace", None),
        Start::Random => ("random", None),
        Start::Given(starts) => ("given", Some(checksum(starts))),
    };
    json!({
        "seed": options.seed, "precision": subject.precision, "paper": options.independent,
        "init": init, "starts": options.starts, "checksum of the starts": given,
        "max_iter": until.max_iterations(), "tol": options.tolerance.unwrap_or(until.tolerance()),
        "shift": options.shift, "rank": options.rank, "max_rank": options.max_rank,
        "noise_sd": options.noise_sd, "interval": options.intervals,
    })
}

/// The options of the search, with their defaults filled in.
fn method(setup: &FitSetup) -> Value {
    let (mut method, identity) = (json!(*setup.options), identity(setup));
    method["max_iterations"] = identity["max_iter"].clone();
    method["tolerance"] = identity["tol"].clone();
    method["patience"] = json!(setup.options.patience());
    if let Start::Given(starts) = &setup.options.start {
        method["start"] = json!({"given": checksum(starts)});
    }
    method
}

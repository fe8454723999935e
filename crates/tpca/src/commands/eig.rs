//! `eig`: the bare iteration from many starts, and the limits that it reaches.

use inference::{EigStart, Eigenpairs, default_tolerance, eig};
use power_iter::{Continuum, Heading, Limit, NEARLY_SYMMETRIC, Run, Settings, Shift, Until};
use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Purpose};
use tensor_core::{RowSource, Vectors, is_symmetric, is_symmetric_within};
use tensor_io::Symmetry;

use crate::{
    context::Context,
    error::Result,
    fitting::{
        FileArgs, IterationArgs, Passes, Trace, Work, cell, resources, runs_in_words, settings,
    },
    parse::ShiftFlag,
    starts::{Init, read_starts, start_in_words},
    text::{Table, number, plural},
};

const STARTS: usize = 32;
const MAX_ITERATIONS: usize = 1000;
/// The entries shown of each vector; the rest are in `--json` and `--out`.
const ENTRIES_SHOWN: usize = 5;

const EXAMPLES: &str = "\
Examples:
  tpca eig x.npy --starts 200                            the eigenpairs that 200 starts reach
  tpca eig x.npy --init u.npy --tol 0 --max-iter 5 --json    exactly five steps from u";

#[derive(clap::Args, Serialize)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    #[serde(flatten)]
    file: FileArgs,
    #[command(flatten)]
    #[serde(flatten)]
    pub iteration: IterationArgs,
}

fn heading_in_words(limit: &Limit) -> &'static str {
    match limit.heading {
        Some(Heading::Uphill) => "uphill",
        Some(Heading::Downhill) => "downhill",
        None => "",
    }
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let flags = &args.iteration;
    let (input, subject) = args.file.open(context, flags.symmetrize, true)?;
    let (n, order, key) = (input.shape().n(), input.shape().order(), Key::new(context.flags.seed));
    let symmetric = input.structure().symmetric;
    let init = flags.init.clone().unwrap_or(Init::Random);
    let starts = match &init {
        Init::File(path) => context.agree(read_starts(path, Some(n), flags.starts))?,
        _ => key.unit_vectors(Purpose::Start, n, 0..flags.starts.unwrap_or(STARTS) as u64),
    };
    // A checkpoint is known by these settings, which are fixed before the tensor is loaded.
    let tolerance = flags.tol.unwrap_or(default_tolerance(subject.precision));
    let until = Until::new(tolerance, flags.max_iter.unwrap_or(MAX_ITERATIONS));
    let shift = match Shift::suited_to(symmetric, false, until) {
        _ if flags.shift == Some(ShiftFlag::None) => Shift::None,
        Shift::Outward if init == Init::Random && order.is_multiple_of(2) => Shift::BothWays,
        shift => shift,
    };
    let method = Settings { until, shift, ..Settings::default() };
    let settings = settings(args, method, &subject);
    let work = if init == Init::Unfolding { Work::EigFromUnfolding } else { Work::Eig };
    let mut passes = Passes::new(context, work, &settings, subject.precision)?;
    if context.flags.dry_run {
        return passes.dry_run(input.shape(), &subject, until.max_iterations() + 1, starts.count());
    }

    let is_checked = input.symmetrized() || !symmetric;
    let is_rounded = input.symmetry() == Symmetry::Rounded;
    let mut tensor = passes.load(input)?;
    // So far only a sample of the cells speaks for symmetry.
    let is_exact = is_checked || !is_rounded && is_symmetric(&mut tensor)?;
    let is_near = is_exact || is_symmetric_within(&mut tensor, NEARLY_SYMMETRIC)?;
    let is_refuted = !(is_exact || is_rounded && is_near);
    let climbs = method.shift != Shift::None && is_near;

    let shift = match init {
        _ if !climbs => Shift::None,
        Init::Random => Shift::BothWays,
        _ => Shift::Outward,
    };
    let start =
        if init == Init::Unfolding { EigStart::Unfolding(starts) } else { EigStart::Given(starts) };
    let (Eigenpairs { runs, limits, .. }, trace) = passes.finish(
        &mut tensor,
        Trace::new(None, flags.trace),
        |tensor, snapshot, observer| {
            eig(tensor, Settings { shift, ..method }, &start, snapshot, observer)
        },
    )?;
    let unconverged: Vec<&Run> = runs.iter().filter(|run| !run.converged()).collect();

    let vectors = Vectors::from_rows(n, limits.iter().map(|found| &found.vector));
    context.output.write("vectors.npy", |file| tensor_io::write_vectors(file, &vectors))?;
    context.output.csv("limits.csv", limits_csv(&limits))?;
    let mut result = json!({
        "n": n, "k": order, "symmetric": symmetric && !is_refuted, "storage": tensor.layout(), "limits": limits,
        "unconverged": unconverged.iter().map(|run| json!({
            "eigenvalue": run.eigenvalue, "vector": run.vector, "iterations": run.iterations,
            "stop": run.stop, "residual": run.residual,
        })).collect::<Vec<_>>(),
    });
    if flags.trace {
        trace.write(&context.output)?;
        result["trace"] = json!(trace.steps());
    }
    context.finish(&settings, &tensor.timings(), &result, || {
        let step = if climbs { "shifted" } else { "the paper's" };
        let refutation = if is_refuted { " in a sample of its cells, but not in all" } else { "" };
        let steps = trace.table(flags.trace, &context.output);
        format!(
            "{}{refutation}\nMethod: {step} power iteration from {}\n\n{}{}{steps}\n{}\n{}",
            subject.description,
            start_in_words(&init, None, runs.len()),
            limits_table(&limits),
            unconverged_table(&runs),
            runs_in_words(runs.iter().filter_map(|run| run.stop)),
            resources(context, &tensor)
        )
    })?;
    passes.forget()
}

fn limits_csv(limits: &[Limit]) -> impl Iterator<Item = [String; 6]> {
    let header = ["limit", "eigenvalue", "count", "residual", "heading", "continuum_span"];
    let rows = limits.iter().enumerate().map(|(index, found)| {
        [
            index.to_string(),
            cell(found.eigenvalue),
            found.count.to_string(),
            cell(found.residual),
            heading_in_words(found).to_owned(),
            found.continuum.as_ref().map_or_else(String::new, |all| all.span.to_string()),
        ]
    });
    [header.map(String::from)].into_iter().chain(rows)
}

fn limits_table(limits: &[Limit]) -> String {
    let Some(first) = limits.first() else { return "No run converged.\n".to_owned() };
    let heading = first.heading.map(|_| "heading");
    let mut table =
        Table::new(["eigenvalue", "runs", "residual"].into_iter().chain(heading).chain(["vector"]));
    let mut notes = String::new();
    for found in limits {
        let Limit { eigenvalue, vector, count, residual, .. } = found;
        let eigenvalue = number(*eigenvalue, 6);
        if let Some(Continuum { span, .. }) = found.continuum {
            notes += &format!(
                "The eigenvalue {eigenvalue} is degenerate: its row shows one point of a continuum \
                 of limits, which spans at least {span} dimensions.\n"
            );
        }
        let heading = heading.map(|_| heading_in_words(found).to_owned());
        let numbers = [eigenvalue, count.to_string(), number(*residual, 2)];
        table.row(numbers.into_iter().chain(heading).chain([entries(vector)]));
    }
    format!("Reached {}:\n{table}{notes}", plural(limits.len(), "distinct limit"))
}

fn unconverged_table(runs: &[Run]) -> String {
    if runs.iter().all(Run::converged) {
        return String::new();
    }
    let mut table = Table::new(["start", "X[u^k]", "steps", "residual", "last iterate"]);
    for (start, run) in runs.iter().enumerate().filter(|(_, run)| !run.converged()) {
        let Run { eigenvalue, iterations, residual, vector, .. } = run;
        table.row([
            start.to_string(),
            number(*eigenvalue, 6),
            iterations.to_string(),
            number(*residual, 2),
            entries(vector),
        ]);
    }
    format!("\nDid not converge:\n{table}")
}

fn entries(vector: &[f64]) -> String {
    let shown: Vec<_> = vector.iter().take(ENTRIES_SHOWN).map(|x| format!("{x:7.4}")).collect();
    shown.join(" ") + if vector.len() > ENTRIES_SHOWN { " …" } else { "" }
}

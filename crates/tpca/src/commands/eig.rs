//! `eig`: the bare iteration from many starts, and the limits that it reaches.

use inference::default_tolerance;
use power_iter::{Iteration, Limit, Run, Settings, Shift, distinct_limits};
use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Purpose};
use tensor_core::{RowSource, Vectors};

use crate::{
    context::Context,
    error::Result,
    fitting::{
        FileArgs, FromUnfolding, IterationArgs, Passes, Trace, cell, resources, runs_in_words,
        settings,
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
    iteration: IterationArgs,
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
    let method = Settings {
        max_iterations: flags.max_iter.unwrap_or(MAX_ITERATIONS),
        tolerance: flags.tol.unwrap_or(default_tolerance(subject.precision)),
        resolution: 0.0,
        shift: match init {
            _ if !symmetric || flags.counts_steps() || flags.shift == Some(ShiftFlag::None) => {
                Shift::None
            }
            // At odd order each minimum is a maximum turned round.
            Init::Random if order.is_multiple_of(2) => Shift::BothWays,
            _ => Shift::Outward,
        },
    };
    let settings = settings(args, method, &subject);
    // Their checkpoints differ in layout.
    let kind = if init == Init::Unfolding { "run from an unfolding" } else { "eig" };
    let mut passes = Passes::new(context, kind, &settings, subject.precision)?;
    if context.flags.dry_run {
        return passes.dry_run(input.shape(), &subject, method.max_iterations + 1, starts.count());
    }

    let mut tensor = passes.load(input)?;
    let trace = Trace::new(None, flags.trace);
    let (iteration, trace) = if init == Init::Unfolding {
        let (work, trace) =
            passes.finish(&mut tensor, FromUnfolding::new(method, starts), trace)?;
        (work.iteration, trace)
    } else {
        passes.finish(&mut tensor, Iteration::new(method, &starts), trace)?
    };
    let mut runs = iteration.runs().to_vec();
    runs.iter_mut().for_each(|run| run.eigenvalue *= tensor.unit());
    let limits = distinct_limits(order, &runs);
    let unconverged: Vec<&Run> = runs.iter().filter(|run| !run.converged()).collect();

    let vectors = Vectors::from_rows(n, limits.iter().map(|limit| &limit.vector));
    context.output.write("vectors.npy", |file| tensor_io::write_vectors(file, &vectors))?;
    let rows = limits.iter().enumerate().map(|(index, x)| {
        [index.to_string(), cell(x.eigenvalue), x.count.to_string(), cell(x.residual)]
    });
    let header = ["limit", "eigenvalue", "count", "residual"].map(String::from);
    context.output.csv("limits.csv", [header].into_iter().chain(rows))?;
    let mut result = json!({
        "n": n, "k": order, "symmetric": symmetric, "storage": tensor.layout(), "limits": limits,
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
        let step = if method.shift == Shift::None { "the paper's" } else { "shifted" };
        let steps = trace.table(flags.trace, &context.output);
        format!(
            "{}\nMethod: {step} power iteration from {}\n\n{}{}{steps}\n{}\n{}",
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

fn limits_table(limits: &[Limit]) -> String {
    if limits.is_empty() {
        return "No run converged.\n".to_owned();
    }
    let mut table = Table::new(["eigenvalue", "runs", "residual", "vector"]);
    for Limit { eigenvalue, vector, count, residual } in limits {
        table.row([
            number(*eigenvalue, 6),
            count.to_string(),
            number(*residual, 2),
            entries(vector),
        ]);
    }
    format!("Reached {}:\n{table}", plural(limits.len(), "distinct limit"))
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

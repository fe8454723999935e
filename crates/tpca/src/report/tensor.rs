//! What the reports on one tensor share: the tensor, the starts and the runs in words.

use itertools::Itertools;
use jobs::{
    Command, Init, Laws, ModelOptions, Noise, NoiseLaw, Outcome, Rows, SignalLaw, Subject, Trace,
    power_iter::Stop,
    spiked_model::Planted,
    tensor_core::{Layout, RowSource, Timings},
    tensor_io::Symmetry,
};

use super::text::{Table, bytes, number, plural, seconds};

/// The line on the user's tensor. `refutation` follows a symmetry that only a sample had.
pub(crate) fn heading(subject: &Subject, refutation: &str) -> String {
    let Subject { shape, file, symmetry, .. } = subject;
    let found = match symmetry.unwrap_or(Symmetry::None) {
        Symmetry::None => "not symmetric",
        Symmetry::LaterModes => "symmetric only among its later modes",
        Symmetry::FirstMode => "symmetric in some modes",
        Symmetry::Rounded => "symmetric up to rounding",
        Symmetry::Full => "symmetric",
        Symmetry::ListedOnce => "each set of indices listed once",
    };
    let refutation = if subject.refuted { refutation } else { "" };
    let done = if subject.symmetrized { "; symmetrised" } else { "" };
    let (file, n, k) = (file.as_deref().unwrap_or("memory".as_ref()), shape.n(), shape.order());
    format!("Tensor: {}, n = {n}, k = {k}, {found}{done}{refutation}\n", file.display())
}

/// The `model` that `options` describe, in words that can follow "Model: ".
pub(crate) fn model_in_words(model: &Planted, options: &ModelOptions) -> String {
    let (n, k, count) = (model.shape().n(), model.shape().order(), model.strengths().len());
    let strengths = model.strengths().iter().map(|&beta| number(beta, 4)).join(" and ");
    let spikes = spikes_in_words(count, options.signal.as_ref(), options.laws);
    let noise = noise_in_words(model.noise(), model.noise_law());
    format!("n = {n}, k = {k}, {spikes} with β = {strengths}, in {noise}")
}

/// `count` spikes, from the file `signal` or else drawn by `laws`, in words.
pub(crate) fn spikes_in_words(count: usize, signal: Option<&Rows>, laws: Laws) -> String {
    if let Some(path) = signal.and_then(Rows::path) {
        return format!("{} from {}", plural(count, "spike"), path.display());
    }
    if signal.is_some() {
        return plural(count, "given spike");
    }
    let is_orthonormal = count > 1 && laws == Laws { noise_law: laws.noise_law, ..Laws::default() };
    let mut words =
        plural(count, if is_orthonormal { "random orthonormal spike" } else { "random spike" });
    match laws.signal_law {
        SignalLaw::Sphere => {}
        SignalLaw::Signs => words += " of signs",
        SignalLaw::Sparse(share) => {
            words += &format!(" of signs on a share {share} of the coordinates")
        }
    }
    if laws.spike_overlap != 0.0 {
        words += &format!(" at overlap {}", laws.spike_overlap);
    }
    words
}

pub(crate) fn noise_in_words(noise: Noise, law: NoiseLaw) -> String {
    let kind = if noise == Noise::Iid { "i.i.d." } else { "symmetric" };
    match law {
        NoiseLaw::Gaussian if noise == Noise::Iid => format!("{kind} N(0, 1/n) noise"),
        NoiseLaw::Gaussian => format!("{kind} noise"),
        NoiseLaw::Signs => format!("{kind} noise of signs"),
        NoiseLaw::StudentT(freedom) => format!("{kind} t({freedom}) noise"),
    }
}

pub(crate) fn start_in_words(init: &Init, overlap: Option<f64>, starts: usize) -> String {
    let count = plural(starts, "start");
    match (overlap, init) {
        (Some(overlap), _) => {
            format!("{count} at overlap {} with the first spike", number(overlap, 3))
        }
        (None, Init::Unfolding) if starts == 1 => "the start that an unfolding gives".to_owned(),
        (None, Init::Unfolding) => format!("{count}, from an unfolding and at random"),
        (None, Init::Trace) if starts == 1 => "the start that the trace gives".to_owned(),
        (None, Init::Trace) => format!("{count}, from the trace and at random"),
        (None, Init::Given(Rows::File(path))) => format!("{count} in {}", path.display()),
        (None, Init::Given(_)) => plural(starts, "given start"),
        (None, _) => plural(starts, "random start"),
    }
}

pub(crate) fn runs_in_words(stops: impl Iterator<Item = Stop>) -> String {
    let counts = stops.sorted_by_key(|stop| *stop as usize).dedup_with_count();
    let mut counts = counts.map(|(count, stop)| {
        let words = match stop {
            Stop::Converged => "converged",
            Stop::MaxIter => "ran out of steps",
            Stop::Breakdown => "met a vector that the tensor maps to zero",
            Stop::Abandoned => "given up as weak or as repeats",
        };
        format!("{count} {words}")
    });
    format!("Runs:   {}", counts.join(", "))
}

/// The steps of the runs: none unless they were asked for, and have no file to go to.
pub(crate) fn steps<C: Command>(outcome: &Outcome<C>, trace: &Trace) -> String {
    if trace.is_incidental() || outcome.settings.general().out.is_some() {
        return String::new();
    }
    let mut rows = trace.rows(|value| number(value, 6));
    let mut table = Table::new(rows.next().expect("the header"));
    rows.for_each(|row| table.row(row));
    format!("\n{table}")
}

/// What the run took, and what was streamed.
pub(crate) fn resources(time: Timings, layout: Layout, ranks: usize) -> String {
    let mut report = format!(
        "Time:   {} loading, {} in {}",
        seconds(time.loading),
        seconds(time.contraction),
        plural(time.passes as usize, "contraction")
    );
    if time.analysis_passes > 0 {
        report += &format!(", {} unfolding and measuring noise", seconds(time.analysis));
    }
    if ranks > 1 {
        report += &format!(", {} communicating on {ranks} ranks", seconds(time.communication));
    }
    if layout.sparse {
        report += "\nMemory: only the listed cells were held";
    }
    if layout.streamed_rows > 0 {
        let size = |rows: usize| bytes(rows as u64 * layout.row_bytes);
        report += &format!(
            "\nMemory: each rank held {} and streamed {} on every pass; {} with this memory would hold it all",
            size(layout.resident_rows),
            size(layout.streamed_rows),
            plural(layout.ranks_to_hold_all, "rank")
        );
    }
    report + "\n"
}

//! The tables of the trials that a study kept.

use std::io;

use studies::{Cell, Design, Fitted, Study, Trial, Variant};

use crate::{checkpoint::trial_log::TrialLog, error::Result, folder::Folder};

type Table<'a> = csv::Writer<&'a mut dyn io::Write>;
/// The values of the columns with which every table starts, and of [`VARIANT`].
type CellColumns = ((u64, usize, f64, Option<f64>, usize), Variant);
type WriteRows = fn(&mut Table, &Design, CellColumns, &Trial) -> csv::Result<()>;

const VARIANT: &str = "init,method,noise,starts";

/// Writes trials.csv and trace.csv from the `log`, where the `study` asks for them.
pub(crate) fn write_kept(study: &Study, log: &TrialLog, folder: &mut Folder) -> Result<()> {
    let (design, cells) = (&study.design, study.cells()?);
    let per_spike = |name: &str| -> String {
        (0..design.beta.len()).map(|spike| format!(",{name}_{spike}")).collect()
    };
    let mut write = |name, header: String, rows: WriteRows| {
        folder.write(name, |file| {
            writeln!(file, "n,k,sweep,overlap,max_iter,{header}")?;
            let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
            for &(Cell { n, sweep, overlap, variant, max_iter }, id) in &cells {
                let columns = ((n, design.k, sweep, overlap, max_iter), variant);
                log.visit(id, |trial| Ok(rows(&mut table, design, columns, &trial)?))?;
            }
            table.flush()
        })
    };
    if design.keep_trials {
        let header = format!(
            "trial,spike,eigenvalue,final_overlap,iterations,stop,predicted_spike{},functional,\
                 functional_true,z_beta,z_functional,z_beta_paper,z_functional_paper,{VARIANT},\
                 rank_found,false_spikes,rejected",
            per_spike("start_overlap")
        );
        write("trials.csv", header, trial_row)?;
    }
    if design.trace {
        let header = format!("run,step,eigenvalue,residual{},{VARIANT}", per_spike("overlap"));
        write("trace.csv", header, trace_rows)?;
    }
    Ok(())
}

fn trial_row(
    table: &mut Table,
    design: &Design,
    (cell, variant): CellColumns,
    trial: &Trial,
) -> csv::Result<()> {
    let Trial { number, spike, iterations, stop, calibrated, paper, fit, .. } = trial;
    // A fit has no start, and no limit to speak for it unless it recovered a spike.
    let of_limit = |value: f64| (fit.is_none() || trial.recovered()).then_some(value);
    let starts: Vec<_> = (0..trial.overlaps.len()).map(|j| trial.start_overlaps.get(j)).collect();
    let (predicted, fit) = (fit.is_none().then_some(trial.predicted_spike), fit.as_ref());
    let rejects = |fit: &Fitted| fit.spikes[*spike].is_some_and(|found| found.rejected);
    table.serialize((
        cell,
        (number, spike, of_limit(trial.eigenvalue), trial.overlaps[*spike], iterations, stop),
        (predicted, starts, of_limit(trial.functional), of_limit(trial.functional_true)),
        [calibrated.beta, calibrated.functional, paper.beta, paper.functional],
        variant,
        (
            fit.map(|fit| fit.rank),
            fit.map(Fitted::false_spikes),
            design.contrast.and(fit).map(rejects),
        ),
    ))
}

fn trace_rows(
    table: &mut Table,
    _: &Design,
    (cell, variant): CellColumns,
    trial: &Trial,
) -> csv::Result<()> {
    trial.trace.iter().enumerate().try_for_each(|(index, step)| {
        let step = (index, step.eigenvalue, step.residual, &step.overlaps);
        table.serialize((cell, trial.number, step, variant))
    })
}

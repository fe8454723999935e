//! trials.csv and trace.csv, streamed from the trials that the runner has kept.

use std::io;

use studies::{Runner, Study, Trial};

use crate::{error::Result, output::Output};

type Table<'a> = csv::Writer<&'a mut dyn io::Write>;
/// The values of the columns with which every table starts.
type CellColumns = (u64, usize, f64, Option<f64>, usize);

pub(super) fn write(study: &Study, runner: &Runner, output: &Output) -> Result<()> {
    let design = &study.design;
    let per_spike = |name: &str| -> String {
        (0..design.beta.len()).map(|spike| format!(",{name}_{spike}")).collect()
    };
    let write =
        |name, header: String, rows: fn(&mut Table, CellColumns, &Trial) -> csv::Result<()>| {
            output.write(name, |file| {
                writeln!(file, "n,k,sweep,overlap,max_iter,{header}")?;
                let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(file);
                study.visit_trials(runner, |cell, trial| {
                    let columns = (cell.n, design.k, cell.sweep, cell.overlap, cell.max_iter);
                    Ok(rows(&mut table, columns, trial)?)
                })?;
                table.flush()
            })
        };
    if design.keep_trials {
        let header = format!(
            "trial,spike,eigenvalue,final_overlap,iterations,stop,predicted_spike{},functional,\
             functional_true,z_beta,z_functional,z_beta_paper,z_functional_paper",
            per_spike("start_overlap")
        );
        write("trials.csv", header, trial_row)?;
    }
    if design.trace {
        let header = format!("run,step,eigenvalue,residual{}", per_spike("overlap"));
        write("trace.csv", header, trace_rows)?;
    }
    Ok(())
}

fn trial_row(table: &mut Table, cell: CellColumns, trial: &Trial) -> csv::Result<()> {
    let Trial { number, spike, eigenvalue, iterations, stop, calibrated, paper, .. } = trial;
    let scores = [calibrated.beta, calibrated.functional, paper.beta, paper.functional];
    table.serialize((
        cell,
        (number, spike, eigenvalue, trial.overlaps[*spike], iterations, stop),
        (trial.predicted_spike, &trial.start_overlaps, trial.functional, trial.functional_true),
        scores,
    ))
}

fn trace_rows(table: &mut Table, cell: CellColumns, trial: &Trial) -> csv::Result<()> {
    trial.trace.iter().enumerate().try_for_each(|(index, step)| {
        table.serialize((cell, trial.number, index, step.eigenvalue, step.residual, &step.overlaps))
    })
}

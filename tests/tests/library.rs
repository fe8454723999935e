//! The library gives what the command gives, from any array, and can be followed and stopped.

use std::{
    fs,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use end_to_end::{Folder, Value};
use serde_json::json;
use tpca::{
    Array, Eig, ErrorKind, Fit, General, Generate, Init, Job, Observer, Rank, Reproduce, Request,
    Rows, Settings, Simulate, Study, Threshold,
};

/// What two runs of the same work share.
fn lasting(mut result: Value) -> Value {
    for name in ["arguments", "timings", "files"] {
        result[name].take();
    }
    result["resources"]["memory_limit"].take();
    result
}

/// Asserts that `command` gives the same object, and the same tables, as the library did.
#[track_caller]
fn assert_same<C: tpca::Command>(
    folder: &Folder,
    command: &str,
    outcome: tpca::Result<tpca::Outcome<C>>,
) {
    let (mut outcome, name) = (outcome.unwrap(), C::NAME);
    let printed = folder.tpca(&format!("{command} --out {name}")).json();
    assert_eq!(lasting(json!(outcome)), lasting(printed));

    let saved = format!("{name}-saved");
    outcome.save(folder.path(&saved)).unwrap();
    assert_eq!(folder.read_json(&format!("{saved}/result.json")), json!(outcome));
    let is_table = |file: &String| file.ends_with(".csv") || file.ends_with(".npy");
    let tables = |out: &str| -> Vec<_> {
        let files = folder.list(out).into_iter().filter(is_table);
        files.map(|file| (fs::read(folder.path(out).join(&file)).unwrap(), file)).collect()
    };
    assert!(tables(name) == tables(&saved), "{command}");
}

#[test]
fn the_library_and_the_command_agree_on_a_tensor() {
    let folder = Folder::new();
    let file = folder.path("x.npy");
    let x = file.display();
    let settings = Settings::new(|generate: &mut Generate, general| {
        (generate.model.n, generate.model.beta) = (Some(20), vec![12.0, -8.0]);
        (generate.model.noise, general.precision) =
            (tpca::Noise::Symmetric, Some(tpca::Precision::F32));
    });
    let command = format!("generate {x} --n 20 --beta 12,-8 --noise symmetric --precision f32");
    assert_same(&folder, &command, tpca::generate(&file, &settings.unwrap()));
    assert_same(&folder, &format!("fit {x}"), tpca::fit(&file, &Settings::default()));
    assert_same(&folder, &format!("eig {x}"), tpca::eig(&file, &Settings::default()));
    assert_same(&folder, "simulate", tpca::simulate(&Settings::default()));

    let folder = Folder::new();
    let settings = Settings::new(|fit: &mut Fit, general| {
        (fit.iteration.init, fit.iteration.trace) = (Some(Init::Random), true);
        (fit.inference.interval, fit.inference.contrast) =
            (Some(tpca::IntervalKind::Paper), vec![[0, 3]]);
        (fit.inference.rank, general.seed) = (Some(Rank::AtMost(1)), 7);
    });
    let command =
        format!("fit {x} --init random --trace --interval paper --contrast 0,3 --rank 1 --seed 7");
    let fit = tpca::fit(&file, &settings.unwrap());
    assert!(
        !fit.as_ref().unwrap().intervals.valid,
        "the paper's do not hold on a symmetric tensor"
    );
    assert_same(&folder, &command, fit);
}

#[test]
fn the_library_and_the_command_agree_on_trials() {
    let folder = Folder::new();
    let study =
        Settings::new(|study: &mut Study, _| (study.trials, study.keep_trials) = (30, true));
    assert_same(&folder, "study --trials 30 --keep-trials", tpca::study(&study.unwrap()));
    let threshold = Settings::new(|threshold: &mut Threshold, _| threshold.trials = 16);
    assert_same(&folder, "threshold --trials 16", tpca::threshold(&threshold.unwrap()));
    let reproduce = Settings::new(|reproduce: &mut Reproduce, _| reproduce.trials = Some(2));
    assert_same(&folder, "reproduce --trials 2", tpca::reproduce(&reproduce.unwrap()));
}

#[test]
fn an_array_gives_its_file_s_answer_in_any_memory_order() {
    let (folder, n) = (Folder::new(), 13);
    folder.tpca("generate x.npy --n 13 --beta 9").ok();
    let cells = folder.read_npy("x.npy").1;
    let expected = folder.tpca("fit x.npy").json()["components"][0]["eigenvalue"].as_f64().unwrap();
    let error = |array: Array| {
        let fit = tpca::fit(array, &Settings::default()).unwrap();
        (fit.components[0].eigenvalue - expected).abs()
    };
    assert_eq!(error(Array::new(&cells, &[n; 3])), 0.0);
    for strides in [[169, 13, 1], [1, 13, 169], [13, 169, 1], [-400, 2, -30]] {
        let origin: isize = strides.iter().map(|stride: &isize| 12 * (-stride).max(0)).sum();
        let mut laid = vec![f64::NAN; 6000];
        for (cell, &value) in (0..).zip(&cells) {
            let indices = [cell / 169, cell / 13 % 13, cell % 13];
            let place: isize =
                indices.iter().zip(strides).map(|(index, stride)| index * stride).sum();
            laid[(origin + place) as usize] = value;
        }
        let narrow: Vec<f32> = laid.iter().map(|&value| value as f32).collect();
        assert!(error(Array::new(laid, &[n; 3]).with_strides(&strides)) < 1e-9, "{strides:?}");
        assert!(error(Array::new(narrow, &[n; 3]).with_strides(&strides)) < 1e-3, "{strides:?}");
    }
    let whole = || Array::new(&cells, &[n; 3]);
    for (array, cause) in [
        (Array::new(&cells[1..], &[n; 3]), "2196 entries"),
        (Array::new(&cells, &[169, 13]), "169"),
        (whole().with_strides(&[170, 13, 1]), "stride"),
        (whole().with_strides(&[isize::MIN, isize::MAX, 1]), "stride"),
        (whole().with_strides(&[13, 1]), "stride"),
    ] {
        let refusal = tpca::fit(array, &Settings::default()).unwrap_err();
        assert!(
            refusal.kind() == ErrorKind::BadInput && refusal.to_string().contains(cause),
            "{refusal}"
        );
    }
}

#[test]
fn settings_are_checked_when_they_are_made() {
    let refusal = |edit: fn(&mut Fit, &mut General)| Settings::new(edit).unwrap_err().to_string();
    assert!(refusal(|fit, _| fit.iteration.starts = Some(0)).starts_with("`starts`"));
    assert!(refusal(|fit, _| fit.iteration.tol = Some(f64::NAN)).starts_with("`tol`"));
    assert!(refusal(|fit, _| fit.inference.contrast = vec![[2, 2]]).starts_with("`contrast`"));
    assert!(refusal(|_, general| general.memory_limit = Some(8)).starts_with("`memory_limit`"));
    assert!(refusal(|_, general| general.resume = true).starts_with("`resume`"));
    let study = Settings::new(|study: &mut Study, _| study.trial.k = 17);
    assert!(study.unwrap_err().to_string().starts_with("`k`"));
}

#[test]
fn each_call_has_its_own_threads_and_memory_and_may_run_on_any_thread() {
    for threads in [1, 3, 2] {
        let settings = Settings::new(|eig: &mut Eig, general| {
            eig.iteration.init = Some(Init::Given(Rows::Memory(vec![vec![1.0; 70]])));
            (general.threads, general.memory_limit) = (Some(threads), Some(1_000_000));
        });
        let (array, settings) = (Array::new(vec![1.0; 343_000], &[70; 3]), settings.unwrap());
        let found =
            std::thread::spawn(move || tpca::eig(array, &settings)).join().unwrap().unwrap();
        assert_eq!(found.resources().threads, threads);
        assert!(found.storage.streamed_rows > 0);
        assert!((found.limits[0].eigenvalue - 70f64.powf(1.5)).abs() < 1e-9);
    }
}

/// Asks for a stop once it has been told of so much progress.
#[derive(Default)]
struct StopsAfter {
    reports: u64,
    seen: AtomicU64,
    notes: Mutex<Vec<String>>,
}

impl Observer for StopsAfter {
    fn progress(&self, stage: &str, _: u64, _: u64) {
        self.seen.fetch_add((!stage.starts_with("Seconds")).into(), Relaxed);
    }

    fn note(&self, note: &str) {
        self.notes.lock().unwrap().push(note.to_owned());
    }

    fn request(&self) -> Request {
        if self.seen.load(Relaxed) >= self.reports { Request::Stop } else { Request::Continue }
    }
}

fn observed_by(observer: &StopsAfter) -> Job<'_> {
    let mut job = Job::default();
    job.observer = observer;
    job
}

#[test]
fn a_fit_stops_at_the_next_pass_and_the_command_goes_on_from_there() {
    let folder = Folder::new();
    let command = "simulate --n 30 --beta 20,-15,10";
    let whole = folder.tpca(command).json();
    for (reports, out) in [(3, None), (25, Some(folder.path("r")))] {
        let settings = Settings::new(|simulate: &mut Simulate, general| {
            (simulate.model.n, simulate.model.beta) = (Some(30), vec![20.0, -15.0, 10.0]);
            general.out = out;
        });
        let observer = StopsAfter { reports, ..StopsAfter::default() };
        let stop = observed_by(&observer).run((), &settings.unwrap()).unwrap_err();
        assert_eq!((stop.kind(), observer.seen.into_inner()), (ErrorKind::Stopped, reports));
    }
    assert_eq!(folder.list("r"), ["runs.checkpoint"]);
    // What only shapes the result may change, and a default may be spelled out.
    let resumed =
        folder.tpca(&format!("{command} --out r --resume --contrast 0,1 --starts 8")).json();
    assert!(resumed["timings"]["passes"].as_u64() < whole["timings"]["passes"].as_u64());
    let [resumed, whole] =
        [resumed, whole].map(|fit| fit["components"][2]["eigenvalue"].as_f64().unwrap());
    assert!((resumed - whole).abs() < 1e-6);
}

#[test]
fn a_study_that_is_stopped_goes_on_with_a_note() {
    let folder = Folder::new();
    let settings = Settings::new(|study: &mut Study, general| {
        study.trials = 1_000_000_000;
        (general.out, general.resume) = (Some(folder.path("r")), true);
    });
    let (settings, observer) =
        (settings.unwrap(), StopsAfter { reports: 1, ..StopsAfter::default() });
    for notes in [0, 1] {
        let stop = observed_by(&observer).run((), &settings).unwrap_err();
        assert_eq!(
            (stop.kind(), observer.notes.lock().unwrap().len()),
            (ErrorKind::Stopped, notes)
        );
    }
}

#[test]
#[cfg(unix)]
fn a_file_with_no_end_is_given_up_on_request() {
    let folder = Folder::new();
    folder.command("mkfifo").args(["x.tns"]).ok();
    let endless = "while printf '1 2 3 0.5\\n3 1 2 0.25\\n'; do :; done >x.tns";
    let _writer = folder.command("sh").args(["-c", endless]).start();
    let (observer, settings) = (StopsAfter::default(), Settings::<Fit>::default());
    let stop = observed_by(&observer).run(folder.path("x.tns").into(), &settings).unwrap_err();
    assert_eq!(stop.kind(), ErrorKind::Stopped);
}

//! One run of a program, from its command line to its outcome.

use std::{
    ffi::OsStr,
    fs::{self, File},
    iter,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System};
use tempfile::TempDir;

/// Far more than any run needs on a busy machine: only a hang reaches it.
const TIME_OUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(10);
/// Signal 2 in the kernel's masks.
const SIGINT_BIT: u64 = 1 << 1;

/// A run that has not started.
#[must_use]
pub struct Run {
    command: Command,
    time_out: Duration,
}

impl Run {
    pub(crate) fn new(command: Command) -> Self {
        Self { command, time_out: TIME_OUT }
    }

    /// Adds arguments as they are.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets a variable of the environment.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Makes it the last arguments of another command.
    pub fn under(self, wrapper: &[&str]) -> Self {
        let (inner, mut command) = (self.command, Command::new(wrapper[0]));
        command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args());
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(inner.get_current_dir().unwrap());
        Self { command, ..self }
    }

    /// Takes the run for hung after this many seconds.
    pub fn time_out(self, seconds: u64) -> Self {
        Self { time_out: Duration::from_secs(seconds), ..self }
    }

    /// Starts it.
    #[track_caller]
    pub fn start(mut self) -> Running {
        let line = format!("{:?} {:?}", self.command.get_program(), self.command.get_args());
        let logs = TempDir::new().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        self.command.stdin(Stdio::null()).stdout(log("stdout")).stderr(log("stderr"));
        // Launchers that start together race to make their session folder, unless each has its own.
        let child = self.command.env("TMPDIR", logs.path()).spawn().expect(&line);
        Running { child, line, logs, deadline: Instant::now() + self.time_out }
    }

    /// Runs it, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(self) -> Outcome {
        let outcome = self.start().finish();
        assert_eq!(outcome.status, Some(0), "{outcome:#?}");
        outcome
    }

    /// Runs it with `--json`, and returns the one object that it must print.
    #[track_caller]
    pub fn json(self) -> Value {
        let outcome = self.args(["--json"]).ok();
        serde_json::from_str(&outcome.stdout).expect(&outcome.stdout)
    }

    /// Runs it, and asserts that it ends with `status` and one error, which mentions `cause`.
    #[track_caller]
    pub fn fails(self, status: i32, cause: &str) -> Outcome {
        let outcome = self.fails_on_each_copy(status, cause);
        let errors = outcome.stderr.lines().filter(|line| line.starts_with("error: ")).count();
        assert_eq!(errors, 1, "{outcome:#?}");
        outcome
    }

    /// The same, of lone copies under a launcher that may let each of them speak.
    #[track_caller]
    pub fn fails_on_each_copy(self, status: i32, cause: &str) -> Outcome {
        let outcome = self.start().finish();
        assert_eq!(outcome.status, Some(status), "{outcome:#?}");
        assert!(outcome.stderr.contains(cause), "no {cause:?}: {outcome:#?}");
        outcome
    }
}

/// A run under way. When it is dropped, it and the processes that it started are killed.
pub struct Running {
    child: Child,
    line: String,
    logs: TempDir,
    deadline: Instant,
}

impl Running {
    /// Waits for `condition`, and asserts that the run lasts until then.
    #[track_caller]
    pub fn wait_until(&mut self, mut condition: impl FnMut(&Self) -> bool) {
        while !condition(self) {
            assert!(!self.has_ended(), "ended too soon: {:#?}", self.outcome());
            thread::sleep(POLL);
        }
    }

    /// Waits until so many ranks have begun work that a signal can stop. Linux only.
    #[track_caller]
    pub fn wait_for_ranks(&mut self, count: usize) {
        let catches_ctrl_c = |pid: &&Pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t"));
            mask.is_some_and(|mask| u64::from_str_radix(mask, 16).unwrap() & SIGINT_BIT != 0)
        };
        self.wait_until(|running| running.ranks().iter().filter(catches_ctrl_c).count() == count);
    }

    /// What it has printed on stderr so far.
    pub fn stderr(&self) -> String {
        self.log("stderr")
    }

    /// Signals the program, or the launcher if there is one.
    pub fn signal(&self, signal: Signal) {
        assert!(send(signal, Pid::from_u32(self.child.id())), "it has ended");
    }

    /// Signals the rank that was started last.
    pub fn signal_one_rank(&self, signal: Signal) {
        assert!(send(signal, self.ranks().into_iter().max().unwrap()), "it has ended");
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        while !self.has_ended() {
            thread::sleep(POLL);
        }
        self.outcome()
    }

    #[track_caller]
    fn has_ended(&mut self) -> bool {
        let ended = self.child.try_wait().unwrap().is_some();
        assert!(ended || Instant::now() < self.deadline, "hung: {:#?}", self.outcome());
        ended
    }

    fn outcome(&mut self) -> Outcome {
        let status = self.child.try_wait().unwrap().and_then(|status| status.code());
        let (stdout, stderr) = (self.log("stdout"), self.log("stderr"));
        Outcome { line: self.line.clone(), status, stdout, stderr }
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).unwrap()).into_owned()
    }

    /// The child and its descendants, with their names. Launchers put each rank in a process group
    /// of its own, so a signal to the child's group would miss them.
    fn family(&self) -> Vec<(Pid, String)> {
        let system = processes(ProcessesToUpdate::All);
        let parent = |pid: &Pid| system.process(*pid)?.parent();
        let child = Pid::from_u32(self.child.id());
        (system.processes().iter())
            .filter(|&(&pid, _)| iter::successors(Some(pid), parent).any(|pid| pid == child))
            .map(|(&pid, process)| (pid, process.name().to_string_lossy().into_owned()))
            .collect()
    }

    fn ranks(&self) -> Vec<Pid> {
        let family = self.family().into_iter();
        family.filter_map(|(pid, name)| name.contains("tpca").then_some(pid)).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            for (pid, _) in self.family() {
                send(Signal::Kill, pid);
            }
            let _ = self.child.wait();
        }
    }
}

fn processes(which: ProcessesToUpdate) -> System {
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    system
}

/// Whether the process was still there to take the signal.
fn send(signal: Signal, pid: Pid) -> bool {
    let system = processes(ProcessesToUpdate::Some(&[pid]));
    system.process(pid).and_then(|process| process.kill_with(signal)) == Some(true)
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome {
    /// The command line.
    pub line: String,
    /// The exit status, or `None` if a signal ended it.
    pub status: Option<i32>,
    /// What it printed on stdout.
    pub stdout: String,
    /// What it printed on stderr.
    pub stderr: String,
}

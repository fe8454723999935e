//! All that differs between Unix and other systems.

use std::{
    env,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use signal_hook::{consts::SIGINT, flag};

#[cfg(not(unix))]
use self::other as native;
#[cfg(unix)]
use self::unix as native;
pub(crate) use native::{address_space, is_at};

/// From now on SIGUSR1, SIGTERM, SIGHUP and Ctrl-C only raise `stop`, and a second Ctrl-C ends the
/// process. Ranks are signalled at different times: a job sums the flag before it acts on it.
pub fn catch_stop_signals(stop: &Arc<AtomicBool>) {
    let interrupted = Arc::default();
    let mut registered = flag::register_conditional_default(SIGINT, Arc::clone(&interrupted))
        .and(flag::register(SIGINT, interrupted));
    for signal in native::stop_signals() {
        registered = registered.and(flag::register(signal, Arc::clone(stop)));
    }
    registered.expect("these signals can be caught");
}

/// `$TMPDIR`, or else a folder on a disk: /tmp is often held in memory.
pub(crate) fn scratch_folder() -> PathBuf {
    let is_unset = env::var_os("TMPDIR").is_none_or(|path| path.is_empty());
    if cfg!(unix) && is_unset { "/var/tmp".into() } else { env::temp_dir() }
}

#[cfg(unix)]
#[expect(unsafe_code)]
mod unix {
    use std::{fs::File, io, mem, os::unix::fs::MetadataExt, path::Path, ptr};

    use libc::{SIG_IGN, SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    use rustix::process::{Resource, getrlimit};

    /// Under `nohup` a hang-up is ignored, and stays so.
    pub(super) fn stop_signals() -> impl Iterator<Item = i32> {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
        let ignores_hang_up = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(SIGHUP, ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
        };
        [SIGUSR1, SIGTERM, SIGINT].into_iter().chain((!ignores_hang_up).then_some(SIGHUP))
    }

    /// The bytes that `ulimit -v` and `ulimit -d` let this process map.
    pub(crate) fn address_space() -> Option<u64> {
        [Resource::As, Resource::Data].into_iter().filter_map(|kind| getrlimit(kind).current).min()
    }

    /// Whether `path` still names the open `file`.
    pub(crate) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
        let own = file.metadata()?;
        Ok(path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())))
    }
}

#[cfg(not(unix))]
mod other {
    use std::{fs::File, io, path::Path};

    pub(super) fn stop_signals() -> impl Iterator<Item = i32> {
        signal_hook::consts::TERM_SIGNALS.iter().copied()
    }

    pub(crate) fn address_space() -> Option<u64> {
        None
    }

    pub(crate) fn is_at(_: &File, path: &Path) -> io::Result<bool> {
        path.try_exists()
    }
}

//! Errors as the command line gives them: a message that names flags, and an exit status.

use std::io::{self, Write};

use itertools::Itertools;
use jobs::{Error, ErrorKind};

/// The exit status for bad usage or input.
pub const BAD_INPUT: u8 = 2;

/// The names in the libraries' messages that are not those of their flags.
const OTHER_NAMES: [(&str, &str); 3] =
    [("start", "init"), ("Symmetrize::Always", "symmetrize"), ("tolerance", "tol")];

pub(crate) fn status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Failure => 1,
        ErrorKind::BadInput => BAD_INPUT,
        // `EX_TEMPFAIL` of sysexits.h: try again later.
        ErrorKind::Stopped => 75,
    }
}

/// Prints the message, and returns the exit status.
pub(crate) fn report(error: &Error) -> u8 {
    let label = if error.kind() == ErrorKind::Stopped { "" } else { "error: " };
    print_to_stderr(&format!("{label}{}\n", with_flags(&error.to_string())));
    status(error)
}

/// Puts its flag in the place of each setting that a library's `message` names in backticks.
pub fn with_flags(message: &str) -> String {
    let quoted = message.split('`').tuples().map(|(_, name)| name);
    quoted.fold(message.to_owned(), |message, name| {
        let other = OTHER_NAMES.iter().find(|other| other.0 == name).map(|other| other.1);
        let is_setting = name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
        match other.or(is_setting.then_some(name)) {
            Some(flag) => {
                message.replace(&format!("`{name}`"), &format!("--{flag}").replace('_', "-"))
            }
            None => message,
        }
    })
}

/// Writes in one piece, so that a launcher cannot split it, and never panics on a closed stderr.
pub(crate) fn print_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_named_by_their_flags_and_code_is_left_alone() {
        assert_eq!(
            with_flags("`max_iter`: use `Symmetrize::Always`, not `np.save(x)`, for a_b.npy"),
            "--max-iter: use --symmetrize, not `np.save(x)`, for a_b.npy"
        );
    }
}

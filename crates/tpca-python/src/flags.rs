//! The flags of the command line, which are the keywords of the package.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    ffi::OsString,
    sync::LazyLock,
};

use clap::{Arg, ArgAction};
use pyo3::{exceptions::PyValueError, prelude::*};
use tpca::cli::{Call, Show, with_flags};

use crate::commands::{NAMES, for_command};

/// A name, a kind and a help.
type Keyword = (String, &'static str, String);

/// Those of all commands.
static KEYWORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    NAMES.iter().copied().flat_map(flags).flatten().map(|keyword| keyword.0).collect()
});

thread_local! {
    /// One for each command that has been called. No lock is needed, which a fork could strand.
    static PARSERS: RefCell<HashMap<&'static str, clap::Command>> = RefCell::default();
}

fn with_parser<C: Show, T>(work: impl FnOnce(&mut clap::Command) -> T) -> T {
    PARSERS.with_borrow_mut(|all| work(all.entry(C::NAME).or_insert_with(Call::<C>::parser)))
}

pub(crate) fn read<C: Show>(arguments: &[OsString]) -> PyResult<Call<C>> {
    with_parser::<C, _>(|parser| Call::read(parser, arguments)).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        PyValueError::new_err(in_keywords(cause.trim()).replace("\n ", ""))
    })
}

/// The name, the kind and the help of each keyword of a `command`.
#[pyfunction]
pub(crate) fn keywords(command: &str) -> PyResult<Vec<Keyword>> {
    let reworded = |(name, kind, help): Keyword| (name, kind, in_keywords(&help));
    Ok(flags(command)?.into_iter().map(reworded).collect())
}

fn flags(command: &str) -> PyResult<Vec<Keyword>> {
    Ok(for_command!(command, C => with_parser::<C, _>(|parser| {
        parser.get_arguments().filter_map(keyword::<C>).collect()
    })))
}

fn keyword<C: Show>(flag: &Arg) -> Option<Keyword> {
    let mut help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if let [default] = flag.get_default_values()
        && flag.get_action().takes_values()
    {
        help += &format!(" [default: {}]", default.display());
    }
    // Every result has its JSON.
    Some((flag.get_long().filter(|&name| name != "json")?.replace('-', "_"), kind::<C>(flag), help))
}

fn kind<C: Show>(flag: &Arg) -> &'static str {
    match flag.get_action() {
        ArgAction::SetTrue => "switch",
        ArgAction::Append if flag.get_value_delimiter().is_none() => "repeated",
        _ if Call::<C>::takes_vectors(flag) => "vectors",
        _ => "value",
    }
}

/// A message with keywords in the place of flags and settings, and functions in that of commands.
pub(crate) fn in_keywords(message: &str) -> String {
    let mut text = with_flags(message);
    for command in NAMES {
        text = text.replace(&format!("tpca {command}"), &format!("tpca.{command}"));
    }
    let mut parts = text.split("--");
    let mut reworded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(part.len());
        let (name, mut rest) = (part[..end].replace('-', "_"), &part[end..]);
        if reworded.ends_with(char::is_alphanumeric) || !KEYWORDS.contains(&name) {
            reworded += &format!("--{part}");
            continue;
        }
        // clap writes a flag as `--rank <R>`, and may quote that.
        if let Some((_, after)) = rest.strip_prefix(" <").and_then(|rest| rest.split_once('>')) {
            rest = after;
        }
        if let Some(after) = rest.strip_prefix('\'').filter(|_| reworded.ends_with('\'')) {
            (_, rest) = (reworded.pop(), after);
        }
        reworded += &format!("`{name}`{rest}");
    }
    reworded
}

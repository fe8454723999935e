//! From the text of one file, or of a pair, to its edges.

use std::path::{Path, PathBuf};

use super::{
    EdgeFormat, EdgeList, EdgeProblem, hif,
    layout::{Heading, check_plain, check_size_line, ends_in_weights},
    rows::Rows,
};
use crate::{
    error::{Cause, Error},
    format,
    text::fields::{Dialect, Separator},
};

/// Fields that have more words than this on average are sentences, not names.
const WORDS_IN_A_NAME: usize = 4;

fn text_of(path: &Path) -> Result<Vec<u8>, Cause> {
    let text = format::read_text(path)?.filter(|text| !text.starts_with(b"%%MatrixMarket"));
    Ok(text.ok_or(EdgeProblem::Array)?)
}

pub(super) fn read_one(
    path: &Path,
    format: Option<EdgeFormat>,
    separator: Option<Separator>,
) -> Result<EdgeList, Cause> {
    let (mut text, suffix) = (text_of(path)?, format::suffix(path));
    let is_object = text.trim_ascii_start().strip_prefix(b"{").is_some_and(|rest| {
        rest.trim_ascii_start().starts_with(b"\"")
            && memchr::memmem::find(rest, b"\"incidences\"").is_some()
    });
    if format.map_or(is_object || suffix == "json", |format| format == EdgeFormat::Hif) {
        return Ok(EdgeList { format: EdgeFormat::Hif, ..hif::read(&text)? });
    }

    let mut dialect = Dialect::of(&text, separator);
    let mut sample = dialect.sample(&text);
    if separator.is_none() && dialect.separator != Separator::Space {
        let fields = || sample.iter().flatten().filter(|field| !field.is_empty());
        let words = || fields().flat_map(|field| field.split_whitespace());
        if words().count() > fields().count()
            && words().all(|word| word.parse::<f64>().is_ok())
            && dialect.separator == Separator::Tab
        {
            dialect.separator = Separator::Space;
        } else if words().count() > WORDS_IN_A_NAME * fields().count() {
            return Err(EdgeProblem::Prose.into());
        }
    }
    if dialect.separator == Separator::Space {
        // Text that was pasted from a page has no-break spaces, which look like any other.
        for at in memchr::memmem::find_iter(&text, "\u{a0}").collect::<Vec<_>>() {
            text[at..at + 2].fill(b' ');
        }
        sample = dialect.sample(&text);
    }
    let is_tensor = suffix == "tns";
    let sizes = if is_tensor { size_lines(&sample) } else { 0 };
    let (heading, mut notes) = (Heading::of(&sample), Vec::new());
    if let Some(last) = heading.lines.checked_sub(1).filter(|_| heading.format.is_none()) {
        notes.push(format!(
            "all down to the line {:?} is taken as a heading",
            sample[last].join(" ").trim()
        ));
    }
    let mut rows = Rows::parse(&text, dialect.skip(&text, heading.lines.max(sizes)), dialect)?;
    drop(text);
    if rows.fields.is_empty() {
        return Err(EdgeProblem::Empty.into());
    }

    if is_tensor && sizes == 0 {
        check_size_line(&rows)?;
    }

    let format = match format.or(heading.format) {
        Some(format) => format,
        None if heading.is_mixed => return Err(EdgeProblem::Header.into()),
        None if is_tensor && (sizes > 0 || ends_in_weights(&rows)) => EdgeFormat::Weighted,
        None if is_tensor => return Err(EdgeProblem::LastColumn.into()),
        None => check_plain(&rows).map(|()| EdgeFormat::Lines)?,
    };
    let weights = (format == EdgeFormat::Weighted).then(|| rows.take_weights()).transpose()?;
    if heading.is_swapped {
        rows.ends.iter().fold(0, |start, &end| {
            rows.fields[start..end].reverse();
            end
        });
    }
    let labels = (format == EdgeFormat::Incidence).then(|| rows.join_by_label());
    Ok(EdgeList { weights, format, notes, ..rows.into_edges(labels.as_deref(), &[]) })
}

/// The lines with which a .tns file may give its order, its sides and its number of cells.
fn size_lines(sample: &[Vec<String>]) -> usize {
    let keyword = usize::from(sample.first().is_some_and(|row| row == &["sptensor"]));
    match &sample[keyword..] {
        [order, sides, next, ..] if order.len() <= 2 && order[0] == sides.len().to_string() => {
            keyword + 2 + usize::from(next.len() == 1)
        }
        _ => 0,
    }
}

pub(super) fn read_simplices(
    files: [PathBuf; 2],
    separator: Option<Separator>,
) -> Result<EdgeList, Error> {
    let parse = |path: &Path| {
        let text = text_of(path)?;
        let dialect = Dialect::of(&text, separator);
        let heading = Heading::of(&dialect.sample(&text));
        Ok(Rows::parse(&text, dialect.skip(&text, heading.lines), dialect)?)
    };
    let [sizes, simplices] = files;
    let read = |path: &Path| parse(path).map_err(|cause: Cause| cause.at(path));
    let (counts, mut rows) = (read(&sizes)?.fields, read(&simplices)?);
    let running = |end: &mut usize, &size: &u32| {
        *end += size as usize;
        Some(*end)
    };
    rows.ends = counts.iter().scan(0, running).collect();
    let members = rows.fields.len();
    if counts.iter().any(|&size| Rows::is_word(size)) || rows.ends.last() != Some(&members) {
        return Err(
            Cause::from(EdgeProblem::Sizes { sizes: sizes.clone(), simplices, members }).at(&sizes)
        );
    }
    Ok(EdgeList { format: EdgeFormat::Simplices, ..rows.into_edges(None, &[]) })
}

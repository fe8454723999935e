//! The flags that `groups` and `moments` share.

use jobs::{Level, Rank, SampleOptions, tensor_io::Separator};

use super::parse;

#[derive(clap::Args)]
#[command(next_help_heading = "Inference")]
pub(crate) struct SampleArgs {
    /// How many to fit, or auto for all above the noise [default: auto]
    #[arg(long, value_name = "R|auto", value_parser = parse::rank)]
    rank: Option<Rank>,

    /// The most that --rank auto looks for [default: 60]
    #[arg(long, value_name = "R")]
    max_rank: Option<usize>,

    /// The confidence level [default: 0.95]
    #[arg(long, value_name = "P", value_parser = parse::level)]
    level: Option<Level>,

    /// The reweighted fits behind the intervals; 0 gives no intervals [default: 50]
    #[arg(long, value_name = "B")]
    replicates: Option<usize>,
}

impl SampleArgs {
    pub(crate) fn set(&self, options: &mut SampleOptions) {
        options.rank = self.rank.unwrap_or(options.rank);
        options.max_rank = self.max_rank.unwrap_or(options.max_rank);
        options.level = self.level.unwrap_or(options.level);
        options.replicates = self.replicates.unwrap_or(options.replicates);
    }
}

pub(crate) fn separator(text: &str) -> Result<Separator, &'static str> {
    match text {
        "space" | " " => Ok(Separator::Space),
        "tab" | "\t" | "\\t" => Ok(Separator::Tab),
        "comma" | "," => Ok(Separator::Comma),
        "semicolon" | ";" => Ok(Separator::Semicolon),
        "bar" | "|" => Ok(Separator::Bar),
        _ => Err("give space, tab, comma, semicolon or bar"),
    }
}

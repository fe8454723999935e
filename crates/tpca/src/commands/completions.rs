//! `completions`: the completion script for a shell.

use clap_complete::Shell;

use crate::{cli::Cli, context::Context, error::Result};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tpca completions bash > ~/.local/share/bash-completion/completions/tpca")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<()> {
    let mut script = Vec::new();
    let mut tree = Cli::tree(context.program);
    clap_complete::generate(args.shell, &mut tree, context.program, &mut script);
    // For bash, clap_complete 4.6 spells the hyphen of `tpca-dist` in two ways that never match.
    let script = String::from_utf8_lossy(&script).replace("tpca__subcmd__dist", "tpca__dist");
    context.output.print(script.as_bytes())
}

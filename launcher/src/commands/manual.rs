//! The hidden `mprof write-manual`: man pages and shell completions for packages, from the command line's own
//! definition.

use std::fs::create_dir_all;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::CommandLine;

pub fn perform(share: &Path) -> Result<()> {
    let pages = share.join("man/man1");
    create_dir_all(&pages)?;
    clap_mangen::generate_to(CommandLine::command(), pages)?;
    let completions = [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ];
    for (shell, directory) in completions {
        create_dir_all(share.join(directory))?;
        clap_complete::generate_to(shell, &mut CommandLine::command(), "mprof", share.join(directory))?;
    }
    Ok(())
}

//! `mprof merge`: turns rank files into a profile and a page.

use anyhow::Result;

use crate::arguments::Merge;
use crate::results::{self, directory};

pub fn perform(arguments: Merge) -> Result<()> {
    let directories = directory::given_or_newest(arguments.directories)?;
    let merged = results::merge(&directories, arguments.run)?;
    Ok(results::conclude(&merged, &directories, arguments.finishing, std::io::stdout())?)
}

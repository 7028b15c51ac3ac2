//! The text of source lines, from files that have not changed since the program was built.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use mprof_store::profile::{Location, Site};

use super::file_times::compare_file_times;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 200;

#[derive(Default)]
pub struct Sources {
    /// Sites are asked for file by file.
    last_read: Option<(String, Option<Source>)>,
    remembered: BTreeMap<Location, String>,
}

struct Source {
    modified_unix_ns: u64,
    lines: Vec<String>,
}

impl Sources {
    /// Keeps the text that an earlier profile of the run had for its sites.
    pub fn remembering(sites: Vec<Site>) -> Self {
        let with_text = sites.into_iter().filter(|site| !site.source.is_empty());
        Self { remembered: with_text.map(|site| (site.caller, site.source)).collect(), last_read: None }
    }

    /// Empty if the file cannot be read, or has changed since `built_unix_ns`.
    pub fn line(&mut self, location: &Location, built_unix_ns: u64) -> String {
        if let Some(text) = self.remembered.get(location) {
            return text.clone();
        }
        let text =
            self.unchanged(&location.file, built_unix_ns).get((location.line as usize).wrapping_sub(1));
        text.map(|text| text.trim().chars().take(MAX_LINE_CHARACTERS).collect()).unwrap_or_default()
    }

    /// The lines around one, with their numbers and their indentation.
    pub fn around(&mut self, location: &Location, reach: u32, built_unix_ns: u64) -> Vec<(u32, String)> {
        let lines = (1..).zip(self.unchanged(&location.file, built_unix_ns));
        let near = lines
            .skip(location.line.saturating_sub(reach + 1) as usize)
            .take_while(|line| line.0 <= location.line.saturating_add(reach));
        near.map(|(number, text)| (number, text.trim_end().chars().take(MAX_LINE_CHARACTERS).collect()))
            .collect()
    }

    fn unchanged(&mut self, file: &str, built_unix_ns: u64) -> &[String] {
        self.last_read.take_if(|(last, _)| last != file);
        let (_, source) = self.last_read.get_or_insert_with(|| (file.to_owned(), read(Path::new(file))));
        let unchanged = source
            .as_ref()
            .filter(|source| compare_file_times(source.modified_unix_ns, built_unix_ns).is_le());
        unchanged.map_or(&[], |source| &source.lines)
    }
}

fn read(path: &Path) -> Option<Source> {
    let metadata = path.metadata().ok()?;
    // A relative path would name some other file of the directory that the merge runs in.
    if !(path.is_absolute() && metadata.is_file() && (1..=MAX_FILE_BYTES).contains(&metadata.len())) {
        return None;
    }
    Some(Source {
        modified_unix_ns: metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64,
        lines: String::from_utf8_lossy(&std::fs::read(path).ok()?).lines().map(str::to_owned).collect(),
    })
}

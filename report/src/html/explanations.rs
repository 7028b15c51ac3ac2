//! The manual's entry for each kind of finding, so that a page can show it offline.

use super::page::escape;

const MANUAL: &str = include_str!("../../../docs/findings.md");

/// An entry's heading ends with its kinds. Its text has only paragraphs, bold words and code.
pub(super) fn of(kind: &str) -> Option<String> {
    let mut entries = MANUAL.split("\n#").filter_map(|entry| entry.split_once('\n'));
    let (_, text) = entries.find(|(heading, _)| heading.contains(&format!("`{kind}`")))?;
    let paragraph = |text: &str| {
        format!("<p>{}</p>", mark(&mark(&escape(&text.replace('\n', " ")), "**", "b"), "`", "code"))
    };
    Some(text.trim().split("\n\n").map(paragraph).collect())
}

fn mark(text: &str, sign: &str, tag: &str) -> String {
    let part = |(position, part): (usize, &str)| {
        if position % 2 == 1 { format!("<{tag}>{part}</{tag}>") } else { part.to_owned() }
    };
    text.split(sign).enumerate().map(part).collect()
}

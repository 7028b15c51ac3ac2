//! What `mprof status` prints: where each rank of a running, hung or broken job is.

use std::io::Write;

use mprof_store::profile::Profile;
use mprof_store::terms::State;

use crate::output::Error;
use crate::rank_states::{first_ended, groups, is_about_a_hang};
use crate::style::{Emphasis, Style};
use crate::text::lines;
use crate::view::View;
use crate::{json, tables};

/// Above this many groups, ranks at one site are folded even though they wait for different peers.
const DETAILED_GROUPS: usize = 12;

pub fn text(profile: &Profile, style: &Style) -> String {
    let mut lines = vec![lines::title(profile, style), String::new()];
    lines.extend(first_ended(profile).map(|sentence| style.paint(Emphasis::Strong, &style.safe(&sentence))));
    for finding in profile.findings.iter().filter(|finding| is_about_a_hang(finding)) {
        lines.extend(lines::finding(finding, style));
    }
    if lines.len() > 2 {
        lines.push(String::new());
    }
    lines.extend(lines::groups(&groups(profile, DETAILED_GROUPS), usize::MAX, style));
    // Two ranks that seem to wait for each other would otherwise read as a deadlock.
    let running = profile.ranks.iter().filter(|rank| rank.state == State::Snapshot).count();
    if running > 1 && !profile.findings.iter().any(is_about_a_hang) {
        let note = "Each rank is shown at its own latest snapshot, not all at one moment.";
        lines.extend([String::new(), style.paint(Emphasis::Faint, note)]);
    }
    lines.extend(profile.warnings.iter().map(|warning| lines::warning(&warning.text, style)));
    lines.join("\n") + "\n"
}

pub fn json(profile: &Profile, out: impl Write) -> Result<(), Error> {
    let kinds = ["ranks", "findings", "paths", "warnings"].into_iter().filter_map(tables::kind);
    json::write_tables(&View::whole(profile), kinds, out)
}

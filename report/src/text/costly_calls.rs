//! The summary's lines about the calls that wait most and that take longest, as the user's code makes them.

use mprof_store::profile::{Profile, Site, Spread};
use mprof_store::units::{bytes, counted, duration};

use crate::names;
use crate::sentences::{has_bottleneck, has_paths};
use crate::units::ratio;

/// From this share of the wall time on, a call is worth a line even if it does not wait.
const LONG_SHARE: f64 = 0.1;

/// The figures of one line of the user's code.
struct Call<'a> {
    site: &'a Site,
    /// Above 1 where only each path to the line has exact figures, and these are those of the worst.
    paths: usize,
}

pub(super) fn pointers(profile: &Profile, matters: impl Fn(f64) -> bool) -> Vec<String> {
    let waiting = costliest(profile, |site| &site.wait_s).or_else(|| most_waiting_site(profile));
    let waiting = waiting.filter(|call| matters(call.site.wait_s.max) && has_bottleneck(profile));
    let is_long = |call: &Call| call.site.time_s.mean >= LONG_SHARE * profile.job.wall_s.max;
    let is_new =
        |call: &Call| waiting.as_ref().is_none_or(|said| names::site(said.site) != names::site(call.site));
    let longest = has_paths(profile).then(|| costliest(profile, |site| &site.time_s)).flatten();
    let longest = longest.filter(|call| is_long(call) && is_new(call));
    let waiting = waiting.map(|call| call.describe("Most waiting", &call.site.wait_s));
    waiting.into_iter().chain(longest.map(|call| call.describe("Most MPI time", &call.site.time_s))).collect()
}

fn costliest(profile: &Profile, cost: fn(&Site) -> &Spread) -> Option<Call<'_>> {
    let top =
        profile.top_paths(|path| if path.class.is_within_wall_time() { cost(&path.own).total } else { 0.0 });
    let worst = &profile.paths[*top.first()? as usize];
    let volume = top.iter().map(|&row| profile.paths[row as usize].own.volume).sum();
    let is_all_of_them = |site: &&Site| top.len() > 1 && worst.own_frame == 0 && site.volume == volume;
    Some(match worst.site.and_then(|site| profile.sites.get(site as usize)).filter(is_all_of_them) {
        Some(site) => Call { site, paths: 1 },
        None => Call { site: &worst.own, paths: top.len() },
    })
}

/// For a profile of format 1, which has no paths.
fn most_waiting_site(profile: &Profile) -> Option<Call<'_>> {
    let site = profile.sites.iter().max_by(|one, other| one.wait_s.total.total_cmp(&other.wait_s.total))?;
    Some(Call { site, paths: 1 })
}

impl Call<'_> {
    fn describe(&self, lead: &str, cost: &Spread) -> String {
        let (time, rank, volume) = (duration(cost.max), cost.max_rank, self.site.volume);
        let mut text = format!("{lead}: {time} on rank {rank} in {}", names::site(self.site));
        if self.paths > 1 {
            text += &format!(", on the worst of {} paths to it", self.paths);
        }
        if let Some(size) = ratio(volume.bytes_sent.max(volume.bytes_received) as f64, volume.calls as f64) {
            let size = if size > 0.0 { format!(" of {}", bytes(size)) } else { String::new() };
            text += &format!(" (all ranks: {}{size})", counted(volume.calls, "call"));
        }
        text
    }
}

//! Keys under which the rows of one rank file meet their like from other ranks: 64-bit hashes of what they are.

use bitcode::{Decode, Encode};
use mprof_store::rank::{Channel, RankFile, Site};
use mprof_store::terms::ChannelKind;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::symbols::shared_build_name;

/// That of a row which a full table left out.
const OTHER_KEY: u64 = 1;

#[derive(Encode, Decode)]
pub struct Keys {
    functions: Vec<u64>,
    sites: Vec<u64>,
    channels: Vec<u64>,
    regions: Vec<u64>,
}

impl Keys {
    pub fn of(file: &RankFile) -> Self {
        let text = |seed, text: &str| xxh3_64_with_seed(text.as_bytes(), seed);
        let functions: Vec<u64> = file.functions.iter().map(|function| text(0, &function.name)).collect();
        let objects: Vec<u64> =
            file.objects.iter().map(|object| text(0, &shared_build_name(object))).collect();
        let site = |site: &Site| {
            let place = if site.script_file.is_empty() {
                pair(look_up(&objects, site.object), site.offset)
            } else {
                text(text(site.script_line.into(), &site.script_file), &site.script_function)
            };
            pair(look_up(&functions, site.function), place)
        };
        let world = text(0, &file.process.world);
        // A file is one thing whoever opens it, and a row for each rank's MPI_COMM_SELF would say nothing.
        let channel = |channel: &Channel| match (channel.kind, channel.size, channel.remote_size) {
            (ChannelKind::File, ..) | (_, 1, 0) => text(channel.kind as u64, &channel.name),
            _ => pair(pair(world, channel.kind as u64), channel.id),
        };
        let mut regions = Vec::with_capacity(file.regions.len());
        for region in &file.regions {
            regions.push(text(look_up(&regions, region.parent), &region.name));
        }
        Self {
            sites: file.sites.iter().map(site).collect(),
            channels: file.channels.iter().map(channel).collect(),
            regions,
            functions,
        }
    }

    pub fn function(&self, function: u32) -> u64 {
        look_up(&self.functions, function)
    }

    /// Where a call has no site of its own, each function has one for all such calls.
    pub fn site(&self, site: u32, function: u32) -> u64 {
        self.known_site(site).unwrap_or_else(|| pair(self.function(function), OTHER_KEY))
    }

    pub fn known_site(&self, site: u32) -> Option<u64> {
        self.sites.get(site as usize).copied()
    }

    pub fn stretch(&self, after: u32, before: u32) -> Option<(u64, u64)> {
        self.known_site(after).zip(self.known_site(before))
    }

    pub fn channel(&self, channel: u32) -> Option<u64> {
        match channel {
            mprof_store::terms::NONE => None,
            channel => Some(look_up(&self.channels, channel)),
        }
    }

    pub fn region(&self, region: u32) -> Option<u64> {
        self.regions.get(region as usize).copied()
    }
}

fn look_up(keys: &[u64], row: u32) -> u64 {
    keys.get(row as usize).copied().unwrap_or(OTHER_KEY)
}

pub fn pair(one: u64, other: u64) -> u64 {
    xxh3_64(&(u128::from(one) << 64 | u128::from(other)).to_le_bytes())
}

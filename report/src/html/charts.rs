//! The figures behind a page's charts, binned so that their size does not grow with the job.

use std::collections::BTreeMap;

use mprof_store::profile::{Profile, Rank};
use serde_json::{Value, json};

use crate::names;
use crate::style::Style;

const MATRIX_SIDE: u32 = 128;
const MOST_MATRICES: usize = 4;
/// Over all matrices, of which the first is always drawn.
const MOST_MATRIX_CELLS: usize = 20_000;
const MOST_HISTOGRAMS: usize = 12;
const MOST_POINTS: usize = 500;
const OVERVIEW_ROWS: usize = 128;
const OVERVIEW_COLUMNS: usize = 2048;

/// One matrix for each world and kind of traffic, with a cell for each non-zero pair of blocks.
pub(super) fn matrices(profile: &Profile) -> Vec<Value> {
    let mut sizes = BTreeMap::<u32, u32>::new();
    profile.ranks.iter().for_each(|rank| *sizes.entry(rank.world).or_default() += 1);
    let mut matrices = Vec::new();
    let mut total_cells = 0;
    for (&world, &size) in sizes.iter().take(MOST_MATRICES) {
        let messages = profile.traffic.iter().filter(|pair| pair.world == world);
        let mut messages = messages.map(|pair| (pair.from, pair.to, pair.messages, pair.bytes));
        let accesses = profile.one_sided_traffic.iter().filter(|pair| pair.world == world);
        let mut accesses =
            accesses.map(|pair| (pair.origin, pair.target, pair.volume.calls, pair.volume.bytes()));
        let kinds: [(_, _, &mut dyn Iterator<Item = _>); 2] = [
            ("point-to-point", ["sender", "receiver", "messages"], &mut messages),
            ("one-sided", ["origin", "target", "calls"], &mut accesses),
        ];
        let block = size.div_ceil(MATRIX_SIDE).next_multiple_of(profile.job.traffic_block.max(1));
        for (kind, words, pairs) in kinds {
            let cells = bin_pairs(pairs, size, block);
            total_cells += cells.len();
            if !cells.is_empty() && (matrices.is_empty() || total_cells <= MOST_MATRIX_CELLS) {
                let name = if world == 0 { kind.to_owned() } else { format!("{kind}, world {world}") };
                matrices.push(
                    json!({"name": name, "world": world, "words": words, "size": size, "block": block, "cells": cells}),
                );
            }
        }
    }
    matrices
}

/// Rows of `[from block, to block, count, bytes]`.
fn bin_pairs(pairs: impl Iterator<Item = (u32, u32, u64, u64)>, size: u32, block: u32) -> Vec<[u64; 4]> {
    let side = size.div_ceil(block) as usize;
    let mut grid = vec![[0u64; 2]; side * side];
    for (from, to, count, bytes) in pairs.filter(|&(from, to, ..)| from < size && to < size) {
        let cell = &mut grid[(from / block) as usize * side + (to / block) as usize];
        *cell = [cell[0].saturating_add(count), cell[1].saturating_add(bytes)];
    }
    let used = grid.into_iter().enumerate().filter(|(_, cell)| *cell != [0, 0]);
    used.map(|(index, [count, bytes])| [(index / side) as u64, (index % side) as u64, count, bytes]).collect()
}

/// For each costly function that moves data, rows of `[bits in the size, calls, time]`.
/// Functions stay apart, since a wait has the size of the messages that it completes.
pub(super) fn histograms(profile: &Profile) -> Vec<Value> {
    let mut by_function = BTreeMap::<&str, BTreeMap<u32, (u64, f64)>>::new();
    for size in profile.sizes.iter().filter(|size| size.volume.calls > 0) {
        let Some(site) = profile.sites.get(size.site as usize) else { continue };
        let bits = u64::BITS - size.least_bytes.leading_zeros();
        let bin = by_function.entry(&site.function).or_default().entry(bits).or_default();
        *bin = (bin.0.saturating_add(size.volume.calls), bin.1 + size.time_s);
    }
    let histograms = profile.functions.iter().filter_map(|function| {
        let bins =
            by_function.get(function.name.as_str()).filter(|bins| bins.keys().any(|&bits| bits > 0))?;
        let bins: Vec<_> = bins.iter().map(|(bits, (calls, time_s))| json!([bits, calls, time_s])).collect();
        Some(json!({"name": Style::PAGE.fit(&function.name, 60), "bins": bins}))
    });
    histograms.take(MOST_HISTOGRAMS).collect()
}

/// Rows of `[time, mean memory, max memory, mean CPUs, max CPUs]`.
pub(super) fn series(profile: &Profile) -> Vec<[f64; 5]> {
    let series = &profile.activity.series;
    let points = series.chunks(series.len().div_ceil(MOST_POINTS).max(1)).map(|points| {
        let share = 1.0 / points.len() as f64;
        points.iter().fold([0.0; 5], |[_, rss, max_rss, cpus, max_cpus], point| {
            let (rss, cpus) = (rss + point.mean_rss_bytes * share, cpus + point.mean_cpus * share);
            [point.at_s, rss, point.max_rss_bytes.max(max_rss), cpus, point.max_cpus.max(max_cpus)]
        })
    });
    if series.len() > 1 { points.collect() } else { Vec::new() }
}

/// The grid of a traced run. Each cell is three letters: its shares of compute, transfer and waiting, in 50ths.
pub(super) fn overview(profile: &Profile) -> Option<Value> {
    let (grid, cells) = (&profile.overview.grid, &profile.overview.cells);
    let columns = grid.columns as usize;
    let rows = cells.len().checked_div(columns).filter(|&rows| rows > 0)?;
    let (row_step, column_step) = (rows.div_ceil(OVERVIEW_ROWS), columns.div_ceil(OVERVIEW_COLUMNS));
    let mut letters = String::new();
    for band in cells[..rows * columns].chunks(row_step * columns) {
        for column in (0..columns).step_by(column_step) {
            let merged = band.chunks(columns).flat_map(|row| &row[column..columns.min(column + column_step)]);
            let (mut sums, mut whole) = ([0; 3], 0);
            for cell in merged {
                let shares = [cell.compute, cell.transfer, cell.waiting];
                sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += usize::from(share));
                whole += 255;
            }
            letters.extend(sums.map(|sum| char::from(b'A' + ((sum * 50 + whole / 2) / whole) as u8)));
        }
    }
    let label = |ranks: &[Rank]| match ranks {
        [first, .., last] => format!("{}-{}", names::rank(first), names::rank(last)),
        _ => names::rank(&ranks[0]),
    };
    let ranks_per_row = grid.ranks_per_row.max(1) as usize * row_step;
    let labels: Vec<_> =
        profile.ranks.chunks(ranks_per_row).take(rows.div_ceil(row_step)).map(label).collect();
    Some(json!({
        "labels": labels,
        "columns": columns.div_ceil(column_step),
        "start": grid.start_s,
        "step": grid.column_s * column_step as f64,
        "cells": letters,
    }))
}

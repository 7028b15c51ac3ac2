//! Counters across ranks and nodes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use mprof_store::profile::{Counter, CounterValue, Rank, SpreadSums};
use mprof_store::rank;
use serde::{Deserialize, Serialize};

use super::names::hash;
use super::rows::rank_of;

/// Far more than a keeper writes. The profile holds a value for each counter and rank.
const MOST_COUNTERS: usize = 64;
const RATIO_UNIT: f64 = 1e9;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Kind {
    /// Its place in the rank files, whose order the profile keeps.
    position: u32,
    name: String,
    per_node: bool,
    measured_share: f64,
    reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    kinds: BTreeMap<u64, Kind>,
    /// By row: the key and value of each counter that was measured.
    values: BTreeMap<u32, Vec<(u64, u64)>>,
}

/// One counter's values, by row of the ranks or of the nodes.
type Values = BTreeMap<u32, u64>;

impl Counters {
    pub fn add(&mut self, counters: &[rank::Counter], row: u32) {
        let mut values = Vec::with_capacity(counters.len().min(MOST_COUNTERS));
        for (position, counter) in (0..).zip(counters.iter().take(MOST_COUNTERS)) {
            let key = hash(&counter.name, 0);
            values.extend(counter.value.map(|value| (key, value)));
            let kind = Kind {
                position,
                name: counter.name.clone(),
                per_node: counter.per_node,
                measured_share: if counter.value.is_some() { counter.measured_share } else { 1.0 },
                reason: counter.value.is_none().then(|| counter.reason.clone()),
            };
            self.note(key, kind);
        }
        self.values.insert(row, values);
    }

    fn note(&mut self, key: u64, kind: Kind) {
        match self.kinds.entry(key) {
            Entry::Vacant(place) => _ = place.insert(kind),
            Entry::Occupied(known) => {
                let known = known.into_mut();
                known.position = known.position.min(kind.position);
                known.per_node |= kind.per_node;
                known.measured_share = known.measured_share.min(kind.measured_share);
                known.reason = known.reason.take().into_iter().chain(kind.reason).min();
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.kinds.into_iter().for_each(|(key, kind)| self.note(key, kind));
        self.values.extend(other.values);
    }

    pub fn finish(&self, ranks: &[Rank]) -> (Vec<Counter>, Vec<CounterValue>) {
        let mut kinds: Vec<&Kind> = self.kinds.values().collect();
        kinds.sort_by_key(|kind| (kind.position, &kind.name));
        let mut columns = Vec::new();
        for kind in kinds.into_iter().take(MOST_COUNTERS) {
            columns.push(self.column(kind, ranks));
            if kind.name == "instructions" {
                columns.extend(self.instructions_per_cycle(kind, ranks));
            }
        }
        let of_row =
            |row| columns.iter().map(move |(_, values): &(_, Vec<_>)| CounterValue { value: values[row] });
        let rank_counters = (0..ranks.len()).flat_map(of_row).collect();
        (columns.into_iter().map(|(counter, _)| counter).collect(), rank_counters)
    }

    fn values_of(&self, name: &str) -> Values {
        let key = hash(name, 0);
        let of_rank = |(&row, values): (&u32, &Vec<(u64, u64)>)| {
            values.iter().find(|value| value.0 == key).map(|value| (row, value.1))
        };
        self.values.iter().filter_map(of_rank).collect()
    }

    fn column(&self, kind: &Kind, ranks: &[Rank]) -> (Counter, Vec<Option<f64>>) {
        let unit = match kind.name.rsplit_once('_') {
            Some((_, "s")) => 1e9,
            Some((_, "j")) => 1e6,
            _ => 1.0,
        };
        let values = self.values_of(&kind.name);
        // Of a node's own figure, the rank that watched longest knows most.
        let of_nodes = by_node(&values, ranks, if kind.per_node { u64::max } else { u64::saturating_add });
        let (mut counter, values) = summarise(kind, &values, &of_nodes, unit, ranks);
        counter.over_ranks.total = counter.over_nodes.total;
        (counter, values)
    }

    fn instructions_per_cycle(&self, kind: &Kind, ranks: &[Rank]) -> Option<(Counter, Vec<Option<f64>>)> {
        let of_cycles = self.kinds.get(&hash("cycles", 0))?;
        let (mut instructions, mut cycles) = (self.values_of(&kind.name), self.values_of(&of_cycles.name));
        cycles.retain(|row, &mut count| count > 0 && instructions.contains_key(row));
        instructions.retain(|row, _| cycles.contains_key(row));
        let ratios = |instructions: &Values, cycles: &Values| -> Values {
            let ratio =
                |row: &u32| (instructions[row] as f64 / cycles[row] as f64 * RATIO_UNIT).round() as u64;
            cycles.keys().map(|row| (*row, ratio(row))).collect()
        };
        let of_nodes = |values| by_node(values, ranks, u64::saturating_add);
        let kind = Kind {
            name: "instructions_per_cycle".into(),
            measured_share: kind.measured_share.min(of_cycles.measured_share),
            reason: kind.reason.clone().or_else(|| of_cycles.reason.clone()),
            ..kind.clone()
        };
        let node_ratios = ratios(&of_nodes(&instructions), &of_nodes(&cycles));
        let (mut counter, values) =
            summarise(&kind, &ratios(&instructions, &cycles), &node_ratios, RATIO_UNIT, ranks);
        let sum = |values: &Values| values.values().map(|&value| u128::from(value)).sum::<u128>() as f64;
        counter.over_ranks.total = sum(&instructions) / sum(&cycles).max(1.0);
        counter.over_nodes.total = counter.over_ranks.total;
        Some((counter, values))
    }
}

fn by_node(values: &Values, ranks: &[Rank], combine: fn(u64, u64) -> u64) -> Values {
    let mut nodes = Values::new();
    for (&row, &value) in values {
        let node = nodes.entry(ranks.get(row as usize).map_or(0, |rank| rank.node)).or_default();
        *node = combine(*node, value);
    }
    nodes
}

fn summarise(
    kind: &Kind,
    values: &Values,
    of_nodes: &Values,
    unit: f64,
    ranks: &[Rank],
) -> (Counter, Vec<Option<f64>>) {
    let spread_sums = |values: &Values| {
        let mut spread_sums = SpreadSums::default();
        values.iter().for_each(|(&row, &value)| spread_sums.add(row, value));
        spread_sums
    };
    let counter = Counter {
        name: kind.name.clone(),
        ranks: values.len() as u32,
        over_ranks: spread_sums(values).spread(values.len() as u32, unit, rank_of(ranks)),
        over_nodes: spread_sums(of_nodes).spread(of_nodes.len() as u32, unit, |node| node),
        measured_share: if values.is_empty() { 0.0 } else { kind.measured_share },
        reason: kind.reason.clone().unwrap_or_default(),
    };
    let of_row = |row| values.get(&row).map(|&value| value as f64 / unit);
    (counter, (0..ranks.len() as u32).map(of_row).collect())
}

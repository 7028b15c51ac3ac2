//! Sets of ranks or CPUs as text, such as `0-6,8`.

use std::fmt::Write;
use std::ops::RangeInclusive;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a number or a rising range; write a list such as 0-6,8")]
pub struct BadRange(pub String);

/// Folds numbers, in any order and with repeats, into ranges.
pub fn fold(numbers: impl IntoIterator<Item = u32>) -> String {
    let mut numbers: Vec<u32> = numbers.into_iter().collect();
    numbers.sort_unstable();
    let mut text = String::new();
    for run in numbers.chunk_by(|before, after| after - before <= 1) {
        let (first, last) = (run[0], run[run.len() - 1]);
        let comma = if text.is_empty() { "" } else { "," };
        let _ = if first == last {
            write!(text, "{comma}{first}")
        } else {
            write!(text, "{comma}{first}-{last}")
        };
    }
    text
}

/// A set kept as ranges, so that `0-4000000000` costs no more than `0`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges(Vec<RangeInclusive<u32>>);

/// Reads what [`fold`] writes, and also spaces, overlaps and any order. Empty text is the empty set.
pub fn parse(text: &str) -> Result<Ranges, BadRange> {
    let mut parts = Vec::new();
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
            (Ok(first), Ok(last)) if first <= last => parts.push((first, last)),
            _ => return Err(BadRange(part.to_owned())),
        }
    }
    parts.sort_unstable();
    let mut ranges: Vec<RangeInclusive<u32>> = Vec::new();
    for (first, last) in parts {
        match ranges.last_mut() {
            Some(open) if first <= open.end().saturating_add(1) => {
                *open = *open.start()..=last.max(*open.end())
            }
            _ => ranges.push(first..=last),
        }
    }
    Ok(Ranges(ranges))
}

impl Ranges {
    /// In rising order, each once.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, number: u32) -> bool {
        let candidate = self.0.partition_point(|range| *range.end() < number);
        self.0.get(candidate).is_some_and(|range| range.contains(&number))
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|range| u64::from(range.end() - range.start()) + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Rising, and neither touching nor overlapping.
    pub fn ranges(&self) -> &[RangeInclusive<u32>] {
        &self.0
    }
}

impl std::str::FromStr for Ranges {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Self, BadRange> {
        parse(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_fold_in_any_order() {
        assert_eq!(fold([8, 3, 0, 1, 2, 2, 4, 6, 5, u32::MAX]), "0-6,8,4294967295");
        assert_eq!(fold([]), "");
    }

    #[test]
    fn every_small_set_survives_folding() {
        for set in 0u32..1 << 10 {
            let numbers: Vec<u32> = (0..10).filter(|bit| set >> bit & 1 == 1).collect();
            let ranges = parse(&fold(numbers.iter().copied())).unwrap();
            assert_eq!(ranges.iter().collect::<Vec<_>>(), numbers);
            assert_eq!((0..11).filter(|&number| ranges.contains(number)).collect::<Vec<_>>(), numbers);
        }
    }

    #[test]
    fn typed_lists_may_overlap_and_be_huge() {
        assert_eq!(parse(" 7, 2 - 5,0-3,").unwrap().ranges(), [0..=5, 7..=7]);
        assert_eq!(parse("0-4294967295,9").unwrap().len(), 1 << 32);
        for bad in ["3-1", "x", "1-", "-1", "1-2-3", "4294967296"] {
            assert_eq!(parse(bad), Err(BadRange(bad.into())));
        }
    }
}

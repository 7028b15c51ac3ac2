//! A tree of functions by their names, with several times for each, cut down to what a page can hold.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::style::Style;

const MOST_NODES: usize = 3000;
const NAME_BYTES: usize = 300_000;
const NAME_COLUMNS: usize = 160;
const REST: &str = "[smaller calls]";

/// A parent comes before its children.
#[derive(Default)]
pub(super) struct FunctionTree<'a, const N: usize> {
    nodes: Vec<Node<'a, N>>,
    numbers: HashMap<(Option<usize>, Cow<'a, str>), usize>,
}

struct Node<'a, const N: usize> {
    parent: Option<usize>,
    name: Cow<'a, str>,
    own: [f64; N],
}

/// The row of its parent or -1, its name, and its times with all below it.
#[derive(Serialize)]
pub(crate) struct Row(i64, String, Vec<f32>);

impl<'a, const N: usize> FunctionTree<'a, N> {
    pub fn child(&mut self, parent: Option<usize>, name: impl Into<Cow<'a, str>>) -> usize {
        *self.numbers.entry((parent, name.into())).or_insert_with_key(|(_, name)| {
            self.nodes.push(Node { parent, name: name.clone(), own: [0.0; N] });
            self.nodes.len() - 1
        })
    }

    pub fn add(&mut self, node: usize, kind: usize, time_s: f64) {
        self.nodes[node].own[kind] += time_s;
    }

    /// The heaviest nodes, heaviest first. The others of each parent make one row, so that no time passes for its own.
    pub fn rows(self) -> Vec<Row> {
        let mut totals = Vec::from_iter(self.nodes.iter().map(|node| node.own));
        for (number, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                totals[parent] = std::array::from_fn(|kind| totals[parent][kind] + totals[number][kind]);
            }
        }
        let weight = |number: &usize| totals[*number].iter().sum::<f64>();
        // The sort is stable, and no child is heavier than its parent, so parents stay first.
        let mut heaviest = Vec::from_iter((0..totals.len()).filter(|number| weight(number) > 0.0));
        heaviest.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
        let (mut row_of, mut rows, mut name_bytes) = (HashMap::new(), Vec::new(), 0);
        for &number in heaviest.iter().take(MOST_NODES) {
            let name = Style::PAGE.fit(&self.nodes[number].name, NAME_COLUMNS);
            // JSON spends up to six bytes on any other character.
            name_bytes +=
                name.bytes().map(|byte| if byte.is_ascii() && byte != b'<' { 1 } else { 6 }).sum::<usize>();
            if name_bytes > NAME_BYTES {
                break;
            }
            let parent = self.nodes[number].parent.and_then(|parent| row_of.get(&parent).copied());
            row_of.insert(number, rows.len() as i64);
            rows.push(Row(parent.unwrap_or(-1), name, totals[number].map(|time_s| time_s as f32).into()));
        }
        let mut rests = BTreeMap::<i64, [f64; N]>::new();
        for &number in &heaviest[rows.len()..] {
            if let Some(&parent) = self.nodes[number].parent.map_or(Some(&-1), |parent| row_of.get(&parent)) {
                let rest = rests.entry(parent).or_insert([0.0; N]);
                *rest = std::array::from_fn(|kind| rest[kind] + totals[number][kind]);
            }
        }
        rows.extend(
            rests
                .into_iter()
                .map(|(parent, rest)| Row(parent, REST.to_owned(), rest.map(|time_s| time_s as f32).into())),
        );
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_that_is_cut_down_gives_no_caller_the_time_of_its_callees() {
        let mut tree = FunctionTree::<1>::default();
        let main = tree.child(None, "main");
        for number in 0..MOST_NODES + 99 {
            let callee = tree.child(Some(main), format!("f{number}"));
            tree.add(callee, 0, 1.0);
        }
        let rows = tree.rows();
        let Row(parent, name, times) = &rows[MOST_NODES];
        assert_eq!((rows.len(), *parent, name.as_str(), times[0]), (MOST_NODES + 1, 0, REST, 100.0));
    }
}

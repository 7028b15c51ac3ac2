//! Who waits for whom. Nodes are ranks, and gates that stand for a set of ranks, so that a collective
//! costs an edge for each rank and not for each pair.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// It is running, or may be for all we know.
    Nothing,
    AnyOne,
    All,
    /// It has ended, and will release nobody.
    Gone,
}

#[derive(Default)]
pub struct WaitGraph {
    needs: Vec<Needs>,
    awaited: Vec<Vec<usize>>,
}

impl WaitGraph {
    pub fn add(&mut self, needs: Needs, awaited: Vec<usize>) -> usize {
        self.needs.push(needs);
        self.awaited.push(awaited);
        self.needs.len() - 1
    }

    pub fn set(&mut self, node: usize, needs: Needs, awaited: Vec<usize>) {
        (self.needs[node], self.awaited[node]) = (needs, awaited);
    }

    pub fn awaited(&self, node: usize) -> &[usize] {
        &self.awaited[node]
    }

    /// The nodes that can never go on, and that lie on a cycle of such nodes or between two cycles.
    pub fn knot(&self) -> Vec<bool> {
        let waiters = self.waiters();
        let lacking = |(needs, awaited): (&Needs, &Vec<usize>)| match needs {
            Needs::Nothing => 0,
            Needs::AnyOne => awaited.len().min(1),
            Needs::All => awaited.len(),
            Needs::Gone => usize::MAX,
        };
        let mut inside = vec![true; self.needs.len()];
        peel(&mut inside, self.needs.iter().zip(&self.awaited).map(lacking).collect(), &waiters);
        // Those that only wait for ended ranks go, and then those that nobody in the knot waits for.
        for (edges, reverse) in [(&self.awaited, &waiters), (&waiters, &self.awaited)] {
            let within =
                edges.iter().map(|others| others.iter().filter(|&&other| inside[other]).count()).collect();
            peel(&mut inside, within, reverse);
        }
        inside
    }

    /// A cycle within the knot, if there is one.
    pub fn cycle(&self, knot: &[bool]) -> Option<Vec<usize>> {
        let mut path = Vec::new();
        let mut places = vec![None; knot.len()];
        let mut node = knot.iter().position(|&inside| inside)?;
        while places[node].is_none() {
            places[node] = Some(path.len());
            // Going straight back through a gate would show a rank waiting for itself.
            let came_from = path.last().copied();
            path.push(node);
            let onward = self.awaited[node].iter().copied().filter(|&next| knot[next]);
            node = onward.min_by_key(|&next| Some(next) == came_from)?;
        }
        Some(path.split_off(places[node]?))
    }

    /// The nodes that others wait for, directly or not, and that wait for nobody themselves.
    pub fn ends(&self, starts: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut seen = vec![false; self.needs.len()];
        let mut pending: Vec<usize> =
            starts.into_iter().flat_map(|start| self.awaited[start].clone()).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                pending.extend(&self.awaited[node]);
            }
        }
        (0..seen.len()).filter(|&node| seen[node] && self.awaited[node].is_empty()).collect()
    }

    fn waiters(&self) -> Vec<Vec<usize>> {
        let mut waiters = vec![Vec::new(); self.needs.len()];
        for (node, awaited) in self.awaited.iter().enumerate() {
            awaited.iter().for_each(|&other| waiters[other].push(node));
        }
        waiters
    }
}

/// Removes each node whose count is 0, which lowers the counts of its `dependants`, until none is left.
fn peel(inside: &mut [bool], mut counts: Vec<usize>, dependants: &[Vec<usize>]) {
    let mut pending: Vec<usize> =
        (0..inside.len()).filter(|&node| inside[node] && counts[node] == 0).collect();
    while let Some(node) = pending.pop() {
        inside[node] = false;
        for &dependant in &dependants[node] {
            if inside[dependant] && counts[dependant] > 0 {
                counts[dependant] -= 1;
                pending.extend((counts[dependant] == 0).then_some(dependant));
            }
        }
    }
}

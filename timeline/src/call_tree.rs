//! The call paths of all ranks as one tree, so that a path that many ranks share is held once.

use std::mem::take;

use mprof_store::rank::{Caller, Path, Site};
use mprof_store::trace::Definitions;
use rustc_hash::FxHashMap;

use crate::interned::Interned;

/// Where a call is made: in an object, or in a script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// Format 1 gives no `build`, and code outside every object has no `object` either.
    Native {
        object: String,
        build: String,
        return_address: u64,
    },
    Script {
        function: String,
        file: String,
        line: u32,
    },
}

/// A parent comes before its children.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub code: usize,
    /// The caller, if there is one and it is known.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct CallTree {
    pub codes: Interned<Code>,
    pub nodes: Interned<Node>,
}

/// What one of a rank's own numbers for a path stands for.
#[derive(Clone, Copy)]
pub struct RankPath {
    /// A row of the rank file's sites.
    pub site: u32,
    /// That of the site; `None` if the site is unknown.
    pub node: Option<usize>,
}

impl CallTree {
    /// Takes the paths out of one rank's definitions, with all that they refer to.
    pub fn take_paths(&mut self, definitions: &mut Definitions) -> FxHashMap<u32, RankPath> {
        let Definitions { objects, builds, sites, callers, paths, .. } = definitions;
        let (sites, callers, paths) = (take(sites), take(callers), take(paths));
        let [objects, builds] = [objects, builds].map(|texts| FxHashMap::from_iter(take(texts)));
        let mut code = |object: u32, return_address, function, file: String, line| {
            let text = |texts: &FxHashMap<u32, String>| texts.get(&object).cloned().unwrap_or_default();
            self.codes.position(if file.is_empty() {
                Code::Native { object: text(&objects), build: text(&builds), return_address }
            } else {
                Code::Script { function, file, line }
            })
        };

        let (mut caller_nodes, mut site_codes) = (FxHashMap::default(), FxHashMap::default());
        for (number, Caller { parent, object, offset, script_function, script_file, script_line }) in callers
        {
            let code = code(object, offset, script_function, script_file, script_line);
            let node = self.nodes.position(Node { code, parent: caller_nodes.get(&parent).copied() });
            caller_nodes.insert(number, node);
        }
        for (number, Site { object, offset, script_function, script_file, script_line, .. }) in sites {
            if objects.contains_key(&object) || !script_file.is_empty() {
                site_codes.insert(number, code(object, offset, script_function, script_file, script_line));
            }
        }
        let path = |(number, Path { site, callers })| {
            let parent = caller_nodes.get(&callers).copied();
            let node = site_codes.get(&site).map(|&code| self.nodes.position(Node { code, parent }));
            (number, RankPath { site, node })
        };
        paths.into_iter().map(path).collect()
    }
}

//! Follows each path that a module mentions, through any re-exports, to the module that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::modules::{Modules, Name};

/// Globs may lead round and round.
const MOST_STEPS: usize = 8;

enum Target {
    Module(Name),
    /// Something that this module defines.
    ItemOf(Name),
}

/// Each file, with the others whose items it uses.
pub fn between_files(modules: &Modules) -> BTreeMap<PathBuf, BTreeSet<PathBuf>> {
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, module) in modules {
        let used = module.mentioned.iter().filter_map(|path| {
            match resolve(modules, name, path, false, MOST_STEPS)? {
                Target::ItemOf(owner) => Some(modules[&owner].file.clone()),
                Target::Module(_) => None,
            }
        });
        imports.entry(module.file.clone()).or_default().extend(used.filter(|file| *file != module.file));
    }
    imports
}

/// `None` for what lies outside the crate. A function may have the name of a module: `is_prefix` asks for the latter.
fn resolve(modules: &Modules, from: &Name, path: &[String], is_prefix: bool, steps: usize) -> Option<Target> {
    let mut at = from.clone();
    for (position, segment) in path.iter().enumerate() {
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => _ = at.pop()?,
            "self" => {}
            _ => match look_up(modules, &at, segment, is_prefix || position + 1 < path.len(), steps) {
                Some(Target::Module(module)) => at = module,
                // A macro or generated code defines it.
                None if position > 0
                    && !modules[&at].imported.contains_key(segment)
                    && steps == MOST_STEPS =>
                {
                    return Some(Target::ItemOf(at));
                }
                found => return found,
            },
        }
    }
    Some(Target::Module(at))
}

fn look_up(modules: &Modules, at: &Name, name: &String, is_prefix: bool, steps: usize) -> Option<Target> {
    let (module, steps) = (&modules[at], steps.checked_sub(1)?);
    let below = |parent: &Name| [&parent[..], std::slice::from_ref(name)].concat();
    let child = modules.contains_key(&below(at)).then(|| Target::Module(below(at)));
    if child.is_some() && is_prefix {
        child
    } else if module.defined.contains(name) {
        Some(Target::ItemOf(at.clone()))
    } else if let Some(path) = module.imported.get(name) {
        resolve(modules, at, path, is_prefix, steps)
    } else {
        module.globs.iter().find_map(|glob| resolve(modules, at, &below(glob), is_prefix, steps)).or(child)
    }
}

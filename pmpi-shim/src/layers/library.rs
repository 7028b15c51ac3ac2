//! The layer of `--wrap`: any functions of shared libraries, with no knowledge of their signatures.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use mprof_probe::loader::{Import, Name};
use mprof_probe::names::Named;
use mprof_probe::thunks::{self, Call};
use mprof_probe::{handler, lock, overhead, remarks, resources, runtime, span, wall};
use mprof_record::layers::Layer;
use mprof_record::layers::library::{MOST_PATTERNS, matches, refusal};
use mprof_record::{Library, OTHER, resource_kind};

use super::imports::{Definition, Details, Pattern, or_lost};

const MOST_NAMED_REFUSALS: usize = 8;

pub static PATTERN: Pattern = Pattern { layer: Layer::Library, fits, wrap };

/// A bit for each pattern that has matched.
static MATCHED: AtomicU64 = AtomicU64::new(0);
/// With the reasons.
static REFUSED: Mutex<BTreeMap<String, &str>> = Mutex::new(BTreeMap::new());

struct Wrapped {
    named: Named,
    library: Box<[u8]>,
    resource: OnceLock<u32>,
}

fn patterns() -> impl Iterator<Item = (usize, &'static Vec<u8>)> {
    runtime::settings().into_iter().flat_map(|settings| &settings.wrapped).take(MOST_PATTERNS).enumerate()
}

/// A variable keeps the function's own address, since the library may compare it.
fn fits(import: &Import) -> bool {
    let matching =
        patterns().filter(|(_, pattern)| !import.is_variable && matches(pattern, import.name().to_bytes()));
    matching.inspect(|(position, _)| _ = MATCHED.fetch_or(1 << position, Relaxed)).count() > 0
}

fn wrap(name: Name, definition: &Definition) -> Option<usize> {
    static DETAILS: Details<Wrapped> = Details::new();
    let (text, library) = (name.text.to_bytes(), definition.object.name().to_bytes());
    let is_function = definition.symbols.definition(name)?.is_plain_function();
    if let Some(why) =
        refusal(text).or((!is_function).then_some("it is a variable, or has its own way of being called"))
    {
        lock(&REFUSED).insert(name.text.to_string_lossy().into_owned(), why);
        return None;
    }
    let family = if Library::of(library) == Some(Library::Device) { "device runtime" } else { "library" };
    let wrapped = DETAILS.of(name, definition, || Wrapped {
        named: Named::new(Layer::Library.function_named(family), text),
        library: library.into(),
        resource: OnceLock::new(),
    });
    or_lost(thunks::wrap_any(
        definition.address,
        handler!(count),
        std::ptr::from_ref(wrapped).expose_provenance(),
    ))
}

unsafe fn count(call: Call) -> usize {
    if !wall::is_running() || !mprof_probe::gate::is_open() {
        return call.jump();
    }
    // SAFETY: that is the detail that `wrap` has given the wrapper, and it is never freed.
    let wrapped = unsafe { &*(call.detail() as *const Wrapped) };
    let add =
        || resources::named(Layer::Library, resource_kind::SYMBOL, &[&wrapped.named.name, &wrapped.library]);
    let resource = wrapped.resource.get().or_else(|| overhead::cold(|| wrapped.resource.get_or_init(add)));
    // SAFETY: this is the program's call, through a wrapper for any signature.
    unsafe { span::around_any(wrapped.named.function(), call, resource.copied().unwrap_or(OTHER)) }
}

/// Only now is it sure that no later plug-in has such a function.
pub fn at_wall_end() {
    runtime::contained(|| {
        for (_, pattern) in patterns().filter(|(position, _)| MATCHED.load(Relaxed) & 1 << position == 0) {
            remarks::add(format_args!(
                "--wrap '{}' matched no function that the program takes from a shared library; `nm -D PROGRAM` lists those",
                String::from_utf8_lossy(pattern)
            ));
        }
        let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
        let refused = lock(&REFUSED);
        refused.iter().for_each(|(name, why)| by_reason.entry(why).or_default().push(name));
        for (why, names) in by_reason {
            let more = if names.len() > MOST_NAMED_REFUSALS { " and more" } else { "" };
            let names = names[..names.len().min(MOST_NAMED_REFUSALS)].join(", ");
            remarks::add(format_args!("--wrap leaves a function alone if {why}: {names}{more}"));
        }
    });
}

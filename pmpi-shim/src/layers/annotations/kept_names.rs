//! Keeps what a program registers by name, once for each name and for good.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;

use mprof_probe::index::digest_bytes;
use mprof_probe::{lock, runtime};

const MOST_NAMES: usize = 65_536;

pub struct KeptNames<T: ?Sized + 'static>(Mutex<BTreeMap<u64, &'static T>>);

impl<T: ?Sized> KeptNames<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// `make` gets a lasting copy of a name that is new. `None` if there are too many.
    pub fn get(&self, name: &[u8], make: fn(&'static CStr) -> &'static T) -> Option<&'static T> {
        let new = || make(Box::leak(CString::new(name).unwrap_or_default().into()));
        let find = || {
            let (mut known, key) = (lock(&self.0), digest_bytes(name));
            (known.len() < MOST_NAMES || known.contains_key(&key))
                .then(|| *known.entry(key).or_insert_with(new))
        };
        runtime::may_record().then(|| runtime::contained(find)?)?
    }
}

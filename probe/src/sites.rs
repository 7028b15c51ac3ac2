//! A thread's cache for calls that are known by one address alone, since following their paths would cost too much.

use std::cell::Cell;

use mprof_record::layers::Function;
use mprof_record::{OTHER, Record, Slot, SlotKey, size_class};

use crate::hint::likely;
use crate::index::{Keyed, Recycling, mix};
use crate::slots::{Slots, have_one_size_class};
use crate::{overhead, paths, runtime, stack};

/// Past this many, the cache starts afresh.
const MOST_SITES: usize = 16_384;

pub struct Site {
    /// The address, with the function's number in its unused upper bits.
    key: Cell<u64>,
    unloads: Cell<u64>,
    path: Cell<u32>,
    /// The last slot, and a size of its class.
    last: Cell<Option<(&'static Slot, u64)>>,
}

impl Keyed for Site {
    type Key = u64;

    #[inline(always)]
    fn key(&self) -> u64 {
        self.key.get()
    }

    #[inline(always)]
    fn hash(key: u64) -> u64 {
        mix(key)
    }
}

impl Site {
    /// It has the site, and no callers.
    #[inline(always)]
    pub fn path(&self) -> u32 {
        self.path.get()
    }

    /// The path and the size class of `key` are ignored.
    #[inline(always)]
    pub fn slot(&self, slots: &mut Slots, key: SlotKey, bytes: u64) -> &'static Slot {
        let setting = |key: &SlotKey| (key.resource, key.region, key.role);
        match self.last.get() {
            Some((slot, size))
                if likely(setting(&slot.key) == setting(&key) && have_one_size_class(size, bytes)) =>
            {
                slot
            }
            _ => self.other_slot(slots, key, bytes),
        }
    }

    #[inline(never)]
    fn other_slot(&self, slots: &mut Slots, key: SlotKey, bytes: u64) -> &'static Slot {
        let slot = slots.get(SlotKey { path: self.path(), size_class: size_class(bytes), ..key });
        self.last.set(Some((slot, bytes)));
        slot
    }
}

#[derive(Default)]
pub struct Sites(Recycling<Site>);

impl Sites {
    /// `address` follows the instruction that is to be named, as a return address does. `None` if recording stops.
    #[inline(always)]
    pub fn get(&mut self, record: Record, function: u16, address: usize) -> Option<&'static Site> {
        let key = address as u64 ^ u64::from(function) << 48;
        let known = self.0.find(key).filter(|site| site.unloads.get() == runtime::unloads());
        known.or_else(|| self.learn(record, key, function, address))
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, record: Record, key: u64, function: u16, address: usize) -> Option<&'static Site> {
        overhead::cold(|| {
            let unloads = runtime::unloads();
            let (object, offset) = stack::locate(record, address);
            let path = Function::numbered(function.into())
                .map_or(OTHER, |function| paths::of_site(record, function, object, offset));
            let site = self.0.find(key).unwrap_or_else(|| {
                if self.0.count() == MOST_SITES {
                    self.0.clear(|_| {});
                }
                let blank = || Site {
                    key: Cell::default(),
                    unloads: Cell::default(),
                    path: Cell::default(),
                    last: Cell::default(),
                };
                self.0.add(blank, |site| site.key.set(key))
            });
            site.unloads.set(unloads);
            site.path.set(path);
            site.last.set(None);
            site
        })
    }
}

//! A thread's cache of all that stays the same between calls from one place, so that one look-up serves.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use mprof_record::{OTHER, Slot, Stretch};

use crate::channels::{self, Birth, Channel, Subject};
use crate::index::{Index, Keyed, mix};
use crate::library::Neighbours;
use crate::recorder::Recorder;
use crate::sites::{self, Origin};
use crate::tables::Tables;
use crate::{python, runtime};

/// Past this many, the cache starts afresh and reuses its memory.
const MOST_PLACES: usize = 32_768;
/// No generation has this value.
const OUTDATED: u32 = 0;
const NO_KEY: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub caller: usize,
    /// The communicator, window or file; else 0.
    pub handle: usize,
    /// The region in the upper half, the function in the lower.
    pub setting: u64,
}

#[repr(C, align(64))]
pub struct Place {
    key: Cell<Key>,
    generation: Cell<u32>,
    pub site: Cell<u32>,
    /// The place that came next last time. Programs loop, so it is usually right, and saves the hashing.
    successor: Cell<Option<&'static Place>>,
    pub channel: Cell<Channel>,
    /// The last slot, with its channel, size class and role.
    pub slot: Cell<(u64, &'static Slot)>,
    /// The last stretch, with the site before it.
    pub stretch: Cell<(u64, &'static Stretch)>,
    /// Its handle was made where we did not see it, and can be queried only once a call has succeeded.
    pub is_stranger: Cell<bool>,
    pub is_script: Cell<bool>,
    /// The address lies in mpi4py, so each call must ask Python for its place.
    leads_to_script: Cell<bool>,
    pub neighbours: RefCell<Option<Rc<Neighbours>>>,
}

impl Keyed for Place {
    type Key = Key;

    #[inline(always)]
    fn key(&self) -> Key {
        self.key.get()
    }

    #[inline(always)]
    fn hash(key: Key) -> u64 {
        mix((key.caller ^ key.handle.rotate_left(17)) as u64 ^ key.setting.rotate_left(7))
    }
}

impl Place {
    fn blank((slot, stretch): (&'static Slot, &'static Stretch)) -> &'static Self {
        Box::leak(Box::new(Self {
            key: Cell::new(Key { caller: 0, handle: 0, setting: 0 }),
            generation: Cell::new(OUTDATED),
            site: Cell::new(OTHER),
            successor: Cell::default(),
            channel: Cell::new(Channel::NONE),
            slot: Cell::new((NO_KEY, slot)),
            stretch: Cell::new((NO_KEY, stretch)),
            is_stranger: Cell::default(),
            is_script: Cell::default(),
            leads_to_script: Cell::default(),
            neighbours: RefCell::default(),
        }))
    }

    #[cold]
    pub fn adopt(&self, subject: Option<Subject>) {
        let learn = |subject| channels::find(subject).or_else(|| channels::add(subject, &Birth::UNSEEN));
        if let Some(channel) = runtime::contained(|| subject.and_then(learn)).flatten() {
            self.channel.set(channel);
            self.is_stranger.set(false);
        }
    }
}

pub struct Places {
    last: &'static Place,
    expected: &'static Place,
    index: Index<Place>,
    /// The first `index.len()` are in use.
    all: Vec<&'static Place>,
}

impl Places {
    pub fn new(tables: &Tables) -> Self {
        let blank = Place::blank(tables.sinks());
        Self { last: blank, expected: blank, index: Index::new(), all: Vec::new() }
    }
}

impl Recorder {
    #[inline(always)]
    pub fn place(&mut self, caller: usize, function: u16, subject: Option<Subject>) -> &'static Place {
        let handle = subject.map_or(0, |subject| subject.1);
        let key =
            Key { caller, handle, setting: u64::from(self.regions.innermost) << 32 | u64::from(function) };
        let generation = runtime::place_generation();
        let mut place = self.places.expected;
        if place.key.get() != key || place.generation.get() != generation {
            place = self.unexpected_place(caller, key.setting, handle, subject.map(|subject| subject.0));
        }
        self.places.last = place;
        self.places.expected = place.successor.get().unwrap_or(place);
        place
    }

    #[inline(never)]
    fn unexpected_place(
        &mut self,
        caller: usize,
        setting: u64,
        handle: usize,
        kind: Option<channels::Kind>,
    ) -> &'static Place {
        let place = match self.places.index.find(Key { caller, handle, setting }) {
            Some(place) if place.generation.get() == runtime::place_generation() => place,
            _ => self.renew_place(caller, setting, handle, kind),
        };
        self.places.last.successor.set(Some(place));
        place
    }

    #[cold]
    fn renew_place(
        &mut self,
        caller: usize,
        setting: u64,
        handle: usize,
        kind: Option<channels::Kind>,
    ) -> &'static Place {
        let _errno = runtime::KeptErrno::new();
        let (key, function, record) = (Key { caller, handle, setting }, setting as u16, self.record);
        let generation = runtime::place_generation();
        self.follow_pauses();
        let origin =
            |into_python| runtime::contained(|| sites::of_address(record, caller, function, into_python));
        let site_of = |origin| if let Some(Origin::Site(site)) = origin { site } else { OTHER };

        let mut place = self.find_or_add_place(key);
        if !place.leads_to_script.get() {
            let origin = origin(true);
            place.leads_to_script.set(matches!(origin, Some(Origin::Python)));
            place.site.set(site_of(origin));
        }
        if place.leads_to_script.get() {
            let line = python::Line::current();
            place = self
                .find_or_add_place(Key { caller: line.as_ref().map_or(!caller, python::Line::key), ..key });
            if place.generation.get() == generation {
                return place;
            }
            if !place.is_script.replace(true) {
                place.site.set(match line.map(|line| (line.describe(), line.number)) {
                    Some(((name, file), number)) => {
                        runtime::contained(|| sites::of_script(record, &name, &file, number, function))
                            .unwrap_or(OTHER)
                    }
                    None => site_of(origin(false)),
                });
            }
        }

        let channel = kind.map_or(Some(Channel::NONE), |kind| channels::find((kind, handle)));
        place.channel.set(channel.unwrap_or(Channel::NONE));
        place.is_stranger.set(channel.is_none());
        place.slot.set((NO_KEY, self.tables.sinks().0));
        place.stretch.set((NO_KEY, self.tables.sinks().1));
        place.neighbours.take();
        place.generation.set(if channel.is_some() { generation } else { OUTDATED });
        place
    }

    fn find_or_add_place(&mut self, key: Key) -> &'static Place {
        let (places, sinks) = (&mut self.places, self.tables.sinks());
        if let Some(place) = places.index.find(key) {
            return place;
        }
        if places.index.len() == MOST_PLACES {
            places.index = Index::new();
        }
        let place = places.all.get(places.index.len()).copied().unwrap_or_else(|| {
            let place = Place::blank(sinks);
            places.all.push(place);
            place
        });
        place.key.set(key);
        place.generation.set(OUTDATED);
        place.is_script.set(false);
        place.leads_to_script.set(false);
        places.index.insert(place);
        place
    }
}

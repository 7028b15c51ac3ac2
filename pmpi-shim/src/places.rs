//! A thread's cache of all that stays the same between calls from one place, so that one look-up serves.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use mprof_record::{OTHER, Record, Slot, Stretch};

use crate::channels::{self, Birth, Channel, Subject};
use crate::library::Neighbours;
use crate::recorder::Recorder;
use crate::sites::{self, Origin};
use crate::tables::Tables;
use crate::{gate, runtime};
use mprof_probe::hint::likely;
use mprof_probe::index::{Index, Keyed, mix};

/// Past this many, the cache starts afresh and reuses its memory.
const MOST_PLACES: usize = 32_768;
/// Places lie side by side in the order of their first calls, so the processor fetches them ahead.
const PLACES_PER_BLOCK: usize = 128;
/// No generation has this value.
const OUTDATED: u64 = 0;
/// Added to the generation of a place whose calls are not [usual](Recorder::is_usual).
const UNUSUAL: u64 = 1;
/// With a site, it takes the place of a return address for a call from Python.
const FROM_SCRIPT: usize = 1 << 63;
const NO_KEY: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub caller: usize,
    /// The communicator, window or file; else 0.
    pub handle: usize,
    /// The region in the upper half, the function in the lower.
    pub setting: u64,
}

#[derive(Clone, Copy)]
pub struct LastSlot {
    /// Its channel and role.
    pub kind: u64,
    /// A size of its class.
    pub bytes: u64,
    pub slot: &'static Slot,
}

#[repr(C, align(64))]
pub struct Place {
    key: Cell<Key>,
    generation: Cell<u64>,
    /// The place that came next last time. Programs loop, so it is usually right, and saves the hashing.
    successor: Cell<Option<&'static Place>>,
    pub channel: Cell<Channel>,
    pub site: Cell<u32>,
    pub slot: Cell<LastSlot>,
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
    fn blank((slot, stretch): (&'static Slot, &'static Stretch)) -> Self {
        Self {
            key: Cell::new(Key { caller: 0, handle: 0, setting: 0 }),
            generation: Cell::new(OUTDATED),
            site: Cell::new(OTHER),
            successor: Cell::default(),
            channel: Cell::new(Channel::NONE),
            slot: Cell::new(LastSlot { kind: NO_KEY, bytes: 0, slot }),
            stretch: Cell::new((NO_KEY, stretch)),
            is_stranger: Cell::default(),
            is_script: Cell::default(),
            leads_to_script: Cell::default(),
            neighbours: RefCell::default(),
        }
    }

    #[inline(always)]
    fn is_of(&self, generation: u64) -> bool {
        self.generation.get() & !UNUSUAL == generation
    }

    /// Makes it a place of which nothing is known.
    fn disown(&self) -> &Self {
        self.channel.set(Channel::NONE);
        self.is_stranger.set(true);
        self
    }

    #[cold]
    pub fn adopt(&self, subject: Option<Subject>) {
        let learn = |subject| channels::find(subject).or_else(|| channels::add(subject, &Birth::UNSEEN));
        if let Some(channel) = gate::cold(|| subject.and_then(learn)).flatten() {
            self.channel.set(channel);
            self.is_stranger.set(false);
        }
    }
}

pub struct Places {
    last: &'static Place,
    index: Index<Place>,
    /// The first `index.count()` are in use.
    all: Vec<&'static Place>,
}

impl Places {
    pub fn new(tables: &Tables) -> Self {
        Self {
            last: Box::leak(Box::new(Place::blank(tables.sinks()))),
            index: Index::default(),
            all: Vec::new(),
        }
    }
}

impl Recorder {
    #[inline(always)]
    fn key(&self, caller: usize, function: u16, subject: Option<Subject>) -> Key {
        let setting = u64::from(self.regions.innermost) << 32 | u64::from(function);
        Key { caller, handle: subject.map_or(0, |subject| subject.1), setting }
    }

    /// The place that followed the last one before, if it has this key.
    #[inline(always)]
    fn expected_place(&self, key: Key) -> Option<&'static Place> {
        self.places.last.successor.get().filter(|place| likely(place.key.get() == key))
    }

    /// As [`Self::place`], but only if it needs no search and the call is [usual](Self::is_usual).
    #[inline(always)]
    pub fn usual_place(
        &mut self,
        caller: usize,
        function: u16,
        subject: Option<Subject>,
    ) -> Option<&'static Place> {
        let place = self.expected_place(self.key(caller, function, subject))?;
        likely(place.generation.get() == runtime::place_generation()).then(|| {
            self.places.last = place;
            place
        })
    }

    #[inline(always)]
    pub fn place(&mut self, caller: usize, function: u16, subject: Option<Subject>) -> &'static Place {
        let key = self.key(caller, function, subject);
        let place = match self.expected_place(key) {
            Some(place) if likely(place.is_of(runtime::place_generation())) => place,
            _ => self.unexpected_place(caller, key.setting, key.handle, subject.map(|subject| subject.0)),
        };
        self.places.last = place;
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
        let (key, generation) = (Key { caller, handle, setting }, runtime::place_generation());
        let mut place = match self.places.index.find(key) {
            Some(place) if place.is_of(generation) || place.leads_to_script.get() => place,
            _ => self.renew_place(key, kind),
        };
        if place.leads_to_script.get() {
            let (record, function) = (self.record, setting as u16);
            let site = self
                .scripts
                .site(record, function)
                .unwrap_or_else(|| site_within_mpi4py(record, caller, function));
            let key = Key { caller: FROM_SCRIPT | site as usize, ..key };
            place = match self.places.index.find(key) {
                Some(place) if place.is_of(generation) => place,
                _ => self.renew_place(key, kind),
            };
        }
        self.places.last.successor.set(Some(place));
        place
    }

    #[cold]
    #[inline(never)]
    fn renew_place(&mut self, key: Key, kind: Option<channels::Kind>) -> &'static Place {
        let place = gate::cold(|| self.fill_place(key, kind));
        // Recording may have stopped in there.
        self.follow_pauses();
        place.unwrap_or_else(|| self.places.last.disown())
    }

    fn fill_place(&mut self, key: Key, kind: Option<channels::Kind>) -> &'static Place {
        let (generation, place) = (runtime::place_generation(), self.find_or_add_place(key));
        self.follow_pauses();
        place.is_script.set(key.caller & FROM_SCRIPT != 0);
        let origin = match place.is_script.get() {
            true => Origin::Site(key.caller as u32),
            false => sites::of_address(self.record, key.caller, key.setting as u16, true),
        };
        let Origin::Site(site) = origin else {
            place.leads_to_script.set(true);
            return place;
        };
        place.site.set(site);
        let channel = kind.map_or(Some(Channel::NONE), |kind| channels::find((kind, key.handle)));
        place.channel.set(channel.unwrap_or(Channel::NONE));
        place.is_stranger.set(channel.is_none());
        place.slot.set(LastSlot { kind: NO_KEY, bytes: 0, slot: self.tables.sinks().0 });
        place.stretch.set((NO_KEY, self.tables.sinks().1));
        place.neighbours.take();
        let generation = if self.is_usual() { generation } else { generation + UNUSUAL };
        place.generation.set(if channel.is_some() { generation } else { OUTDATED });
        place
    }

    fn find_or_add_place(&mut self, key: Key) -> &'static Place {
        let (places, sinks) = (&mut self.places, self.tables.sinks());
        if let Some(place) = places.index.find(key) {
            return place;
        }
        if places.index.count() == MOST_PLACES {
            places.index = Index::default();
        }
        if places.index.count() == places.all.len() {
            let block = Vec::from_iter((0..PLACES_PER_BLOCK).map(|_| Place::blank(sinks)));
            places.all.extend(block.leak().iter());
        }
        let place = places.all[places.index.count()];
        place.key.set(key);
        place.generation.set(OUTDATED);
        place.leads_to_script.set(false);
        places.index.insert(place);
        place
    }
}

/// For a call with no Python code behind it, such as the one that mpi4py makes at exit.
#[cold]
fn site_within_mpi4py(record: Record, caller: usize, function: u16) -> u32 {
    match gate::cold(|| sites::of_address(record, caller, function, false)) {
        Some(Origin::Site(site)) => site,
        _ => OTHER,
    }
}

//! The fields that rows are made of. Each has one writer, so none needs a locked instruction.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// A 64-bit figure.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    /// Sets the value so that a reader who sees it with [`Self::acquire`] sees all earlier writes too.
    #[inline(always)]
    pub fn publish(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }

    #[inline(always)]
    pub fn acquire(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

/// A 32-bit figure or row number.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Word(AtomicU32);

impl Word {
    pub const fn new(value: u32) -> Self {
        Self(AtomicU32::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u32) {
        self.0.store(value, Ordering::Relaxed);
    }
}

/// Bytes stored elsewhere in the record; read them with [`crate::Record::text`]. Empty by default.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Text(Counter);

/// Where a text's bytes are. Two of these are equal only if it was not rewritten in between.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Extent {
    pub offset: u32,
    pub version: u16,
    pub length: u16,
}

/// Only for a text that is never rewritten.
impl Clone for Text {
    fn clone(&self) -> Self {
        Self(Counter::new(self.0.get()))
    }
}

impl Text {
    pub(crate) fn set(&self, Extent { offset, version, length }: Extent) {
        self.0.publish(u64::from(offset) << 32 | u64::from(version) << 16 | u64::from(length));
    }

    pub fn replace(&self, other: Self) {
        self.0.publish(other.0.get());
    }

    pub(crate) fn extent(&self) -> Extent {
        let packed = self.0.acquire();
        Extent { offset: (packed >> 32) as u32, version: (packed >> 16) as u16, length: packed as u16 }
    }
}

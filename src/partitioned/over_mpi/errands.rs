//! The channels that have news for the relay. Any thread adds one, with no lock and no allocation.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// An item's own place in the list.
pub struct Hook<T> {
    next: AtomicPtr<T>,
    is_listed: AtomicBool,
}

impl<T> Default for Hook<T> {
    fn default() -> Self {
        Self { next: AtomicPtr::default(), is_listed: AtomicBool::new(false) }
    }
}

pub trait Hooked: Sized + Send + Sync {
    fn hook(&self) -> &Hook<Self>;
}

/// A stack that holds each item at most once, and owns a count of its `Arc`.
pub struct Errands<T: Hooked>(AtomicPtr<T>);

impl<T: Hooked> Default for Errands<T> {
    fn default() -> Self {
        Self(AtomicPtr::default())
    }
}

impl<T: Hooked> Errands<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// Whoever next pops `item` sees all that this thread has written.
    pub fn push(&self, item: &Arc<T>) {
        if !item.hook().is_listed.swap(true, AcqRel) {
            let raw = Arc::into_raw(item.clone()).cast_mut();
            let _ = self.0.fetch_update(Release, Relaxed, |top| {
                item.hook().next.store(top, Relaxed);
                Some(raw)
            });
        }
    }

    /// # Safety
    /// No other thread pops meanwhile.
    #[inline]
    pub unsafe fn pop(&self) -> Option<Arc<T>> {
        // SAFETY: the list keeps its items alive, and only this thread takes one out.
        let under = |top: *mut T| unsafe { top.as_ref() }.map(|top| top.hook().next.load(Relaxed));
        let top = self.0.fetch_update(Acquire, Acquire, under).ok()?;
        // SAFETY: this is the count that `push` gave the list.
        let item = unsafe { Arc::from_raw(top) };
        item.hook().is_listed.swap(false, AcqRel);
        Some(item)
    }
}

impl<T: Hooked> Drop for Errands<T> {
    fn drop(&mut self) {
        // SAFETY: nobody else has the list.
        while unsafe { self.pop() }.is_some() {}
    }
}

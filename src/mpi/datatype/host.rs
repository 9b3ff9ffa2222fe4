//! The host's buffer, copied to and from packed bytes.

use std::ops::Range;
use std::ptr;

use super::Layout;
use crate::buffer::copy_bytes;
use crate::sys::uncached;

/// Memory that the host lends for as long as a channel lives.
#[derive(Debug)]
pub struct HostBuffer {
    /// A number, since with `MPI_BOTTOM` the layout spans many objects.
    origin: usize,
    layout: Layout,
}

impl HostBuffer {
    /// # Safety
    /// Every byte that `layout` places from `origin` is readable, and writable if the buffer
    /// receives. The host leaves a partition alone while it is the channel's.
    pub unsafe fn new(origin: *const u8, layout: Layout) -> Self {
        Self { origin: origin.expose_provenance(), layout }
    }

    /// # Safety
    /// As for `new`.
    pub unsafe fn contiguous(start: *const u8, size: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(start, Layout::solid(size)) }
    }

    /// The first byte, if the data has no gaps.
    pub fn solid_start(&self) -> Option<*const u8> {
        self.layout.solid_at().map(|start| self.at(start).cast_const())
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// Copies `bytes` of the data to `packed`.
    ///
    /// # Safety
    /// `bytes` lies within the size, and `packed` has room for as many.
    #[inline(always)]
    pub unsafe fn pack(&self, bytes: Range<usize>, packed: *mut u8) {
        // SAFETY: this call's promise covers `packed`, and that of `new` the host's side.
        self.each(bytes, packed, |host, packed, len| unsafe { copy_bytes(host, packed, len) });
    }

    /// `pack`, past the caches.
    ///
    /// # Safety
    /// As for `pack`, and `uncached::fence` follows.
    #[inline(never)]
    pub unsafe fn pack_uncached(&self, bytes: Range<usize>, packed: *mut u8) {
        // SAFETY: as in `pack`.
        self.each(bytes, packed, |host, packed, len| unsafe { uncached::copy(host, packed, len) });
    }

    /// Fills `bytes` of the data from `packed`.
    ///
    /// # Safety
    /// `bytes` lies within the size, and `packed` holds as many.
    #[inline(always)]
    pub unsafe fn unpack(&self, bytes: Range<usize>, packed: *mut u8) {
        // SAFETY: as in `pack`.
        self.each(bytes, packed, |host, packed, len| unsafe { copy_bytes(packed, host, len) });
    }

    #[inline(always)]
    fn each(&self, bytes: Range<usize>, packed: *mut u8, act: impl Fn(*mut u8, *mut u8, usize)) {
        match self.layout.solid_at() {
            Some(start) => {
                act(self.at(start).wrapping_add(bytes.start), packed, bytes.end - bytes.start);
            }
            None => self.each_stretch(bytes, packed, act),
        }
    }

    #[inline(never)]
    fn each_stretch(
        &self,
        bytes: Range<usize>,
        mut packed: *mut u8,
        act: impl Fn(*mut u8, *mut u8, usize),
    ) {
        self.layout.walk(0, bytes, &mut |offset, len| {
            act(self.at(offset), packed, len);
            packed = packed.wrapping_add(len);
        });
    }

    #[inline(always)]
    fn at(&self, offset: i64) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.origin.wrapping_add(offset as usize))
    }
}

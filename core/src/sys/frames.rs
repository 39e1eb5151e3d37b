//! Host storage for guest pages, and the tables that lead from a guest address to it.

use std::ptr::NonNull;

pub(crate) const PAGE_BITS: u32 = 12;
const PAGE_BYTES: usize = 1 << PAGE_BITS;
const TABLE_ENTRIES: usize = 4096;

#[repr(align(64))]
struct Frame([u8; PAGE_BYTES]);

/// Names one frame of a [`Frames`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct FrameId(u32);

#[derive(Clone, Copy)]
struct Entry {
    page: u64,
    /// The frame's host address minus the page's guest address.
    bias: *mut u8,
}

impl Entry {
    /// No address has this page number.
    const NULL: Self = Self { page: u64::MAX, bias: std::ptr::null_mut() };
}

/// A direct-mapped table, tagged by page number so that it serves 64-bit addresses.
struct Table(Box<[Entry; TABLE_ENTRIES]>);

impl Table {
    fn new() -> Self {
        Self(Box::new([Entry::NULL; TABLE_ENTRIES]))
    }

    fn entry(&mut self, page: u64) -> &mut Entry {
        &mut self.0[page as usize % TABLE_ENTRIES]
    }

    fn clear(&mut self, page: u64) {
        if self.entry(page).page == page {
            *self.entry(page) = Entry::NULL;
        }
    }

    /// The host address of `N` bytes, if all of them lie in a listed page.
    #[inline(always)]
    fn find<const N: usize>(&self, address: u64) -> Option<*mut [u8; N]> {
        const { assert!(0 < N && N <= PAGE_BYTES) };
        let entry = self.0[(address >> PAGE_BITS) as usize % TABLE_ENTRIES];
        // The last byte of an access across pages has a tag that belongs in the next entry.
        let last_page = address.wrapping_add(N as u64 - 1) >> PAGE_BITS;
        (entry.page == last_page).then(|| entry.bias.wrapping_add(address as usize).cast())
    }
}

/// Page-sized frames that stay in place until the whole set is dropped.
pub(crate) struct Frames {
    frames: Vec<NonNull<Frame>>,
    host_load: Table,
    host_store: Table,
}

// SAFETY: every pointer leads to a frame that this value alone owns.
unsafe impl Send for Frames {}

impl Frames {
    pub fn new() -> Self {
        Self { frames: Vec::new(), host_load: Table::new(), host_store: Table::new() }
    }

    /// A new frame of zeros.
    pub fn allocate(&mut self) -> FrameId {
        self.frames.push(NonNull::from(Box::leak(Box::new(Frame([0; PAGE_BYTES])))));
        FrameId(self.frames.len() as u32 - 1)
    }

    pub fn bytes(&self, frame: FrameId) -> &[u8; PAGE_BYTES] {
        // SAFETY: the frame lives as long as `self`, and is written only through `&mut self`.
        unsafe { &self.frames[frame.0 as usize].as_ref().0 }
    }

    pub fn bytes_mut(&mut self, frame: FrameId) -> &mut [u8; PAGE_BYTES] {
        // SAFETY: the frame lives as long as `self`, whose borrow excludes every other access.
        unsafe { &mut self.frames[frame.0 as usize].as_mut().0 }
    }

    /// Lets [`Self::load`], and [`Self::store`] if `writable`, reach `frame` at `page`.
    pub fn expose(&mut self, page: u64, frame: FrameId, writable: bool) {
        let host = self.frames[frame.0 as usize].as_ptr().cast::<u8>();
        let entry = Entry { page, bias: host.wrapping_sub((page << PAGE_BITS) as usize) };
        *self.host_load.entry(page) = entry;
        if writable {
            *self.host_store.entry(page) = entry;
        }
    }

    /// Sends every later access to `page` down the slow path.
    pub fn conceal(&mut self, page: u64) {
        self.host_load.clear(page);
        self.host_store.clear(page);
    }

    #[inline(always)]
    pub fn load<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        // SAFETY: `find` gives only bytes within one live frame.
        self.host_load.find::<N>(address).map(|host| unsafe { *host })
    }

    #[inline(always)]
    pub fn store<const N: usize>(&mut self, address: u64, bytes: [u8; N]) -> Option<()> {
        // SAFETY: `find` gives only bytes within one live frame, and `self` is borrowed uniquely.
        self.host_store.find::<N>(address).map(|host| unsafe { *host = bytes })
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        for frame in self.frames.drain(..) {
            // SAFETY: `allocate` leaked this box, and nothing else frees it.
            drop(unsafe { Box::from_raw(frame.as_ptr()) });
        }
    }
}

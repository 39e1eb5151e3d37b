//! The one owner of executable memory.

use std::ffi::c_void;
use std::io;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

/// A range of addresses that code is appended to. No page of it is ever writable and executable at
/// once, so none of its code may be running while it changes.
#[derive(Debug)]
pub struct CodeMemory {
    start: *mut c_void,
    capacity: usize,
    used: usize,
}

// SAFETY: the mapping belongs to this value alone, and is tied to no thread.
unsafe impl Send for CodeMemory {}

impl CodeMemory {
    /// Reserves addresses for `capacity` bytes. Memory is taken only as code arrives.
    pub fn new(capacity: usize) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks addresses that nothing else uses.
        let start =
            unsafe { mmap_anonymous(std::ptr::null_mut(), capacity, ProtFlags::empty(), flags) }?;
        Ok(Self { start, capacity, used: 0 })
    }

    /// Where the next [`Self::append`] will put its code: a multiple of 32.
    pub fn next_address(&self) -> u64 {
        (self.start.expose_provenance() + self.used) as u64
    }

    /// Copies `code` to [`Self::next_address`], and makes it executable.
    pub fn append(&mut self, code: &[u8]) -> io::Result<()> {
        let end = self.used + code.len();
        if end > self.capacity {
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, "the code memory is full"));
        }
        let first_page = self.used - self.used % rustix::param::page_size();
        // SAFETY: the pages and the destination lie within the mapping, which `code` cannot overlap
        // while it is borrowed mutably.
        unsafe {
            let (pages, destination) = (self.start.add(first_page), self.start.add(self.used));
            mprotect(pages, end - first_page, MprotectFlags::READ | MprotectFlags::WRITE)?;
            std::ptr::copy_nonoverlapping(code.as_ptr(), destination.cast(), code.len());
            mprotect(pages, end - first_page, MprotectFlags::READ | MprotectFlags::EXEC)?;
            #[cfg(target_arch = "aarch64")]
            __clear_cache(destination, destination.add(code.len()));
        }
        self.used = end.next_multiple_of(32);
        Ok(())
    }

    /// Forgets all code, whose addresses will be given out again.
    pub fn clear(&mut self) {
        self.used = 0;
    }
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: this is the whole of the mapping that `new` made.
        let _ = unsafe { munmap(self.start, self.capacity) };
    }
}

#[cfg(target_arch = "aarch64")]
unsafe extern "C" {
    fn __clear_cache(start: *mut c_void, end: *mut c_void);
}

//! The guest's file descriptors, and the calls that act on one.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{RawDir, SeekFrom};
use rustix::io::{Errno, Result};

use super::Grants;
use super::user::User;
use crate::memory::{Memory, Permissions};

pub const MAX_DESCRIPTORS: u64 = 1024;
const MAX_VECTORS: u64 = 1024;
/// The most that passes through a host buffer at once.
const CHUNK: u64 = 1 << 20;

const F_DUPFD: u64 = 0;
const F_GETFD: u64 = 1;
const F_SETFD: u64 = 2;
const F_GETFL: u64 = 3;
const F_DUPFD_CLOEXEC: u64 = 1030;
const TCGETS: u64 = 0x5401;
const TERMIOS_SIZE: usize = 36;

pub struct Descriptor {
    pub host: OwnedFd,
    /// The path that it was opened by; the standard streams have none.
    pub path: Option<PathBuf>,
}

/// A guest's buffer: its address and length.
pub type Buffer = [u64; 2];

pub struct Files {
    table: Vec<Option<Descriptor>>,
    pub grants: Grants,
}

impl Files {
    pub fn new(streams: [Option<OwnedFd>; 3], grants: Grants) -> Self {
        let (input, output, error) = (io::stdin(), io::stdout(), io::stderr());
        let hosts = [input.as_fd(), output.as_fd(), error.as_fd()];
        let table = streams.into_iter().zip(hosts).map(|(given, host)| {
            Some(Descriptor { host: given.or_else(|| host.try_clone_to_owned().ok())?, path: None })
        });
        Self { table: table.collect(), grants }
    }

    pub fn get(&self, fd: u64) -> Result<&Descriptor> {
        self.table.get(fd as u32 as usize).and_then(Option::as_ref).ok_or(Errno::BADF)
    }

    pub fn host(&self, fd: u64) -> Result<BorrowedFd<'_>> {
        Ok(self.get(fd)?.host.as_fd())
    }

    /// Gives `descriptor` the first free number from `lowest` on.
    pub fn insert(&mut self, descriptor: Descriptor, lowest: u64) -> Result<u64> {
        let fd = (lowest..MAX_DESCRIPTORS).find(|&fd| self.get(fd).is_err()).ok_or(Errno::MFILE)?;
        self.table.resize_with(self.table.len().max(fd as usize + 1), || None);
        self.table[fd as usize] = Some(descriptor);
        Ok(fd)
    }

    pub fn close(&mut self, fd: u64) -> Result<u64> {
        self.table.get_mut(fd as u32 as usize).and_then(Option::take).ok_or(Errno::BADF).and(Ok(0))
    }

    pub fn duplicate(&mut self, fd: u64, lowest: u64) -> Result<u64> {
        let Descriptor { host, path } = self.get(fd)?;
        let host = rustix::io::fcntl_dupfd_cloexec(host, 0)?;
        self.insert(Descriptor { host, path: path.clone() }, lowest)
    }

    pub fn duplicate_onto(&mut self, fd: u64, new: u64) -> Result<u64> {
        self.get(fd).and(if new < MAX_DESCRIPTORS { Ok(()) } else { Err(Errno::BADF) })?;
        if fd as u32 == new as u32 {
            return Err(Errno::INVAL);
        }
        let _ = self.close(new);
        self.duplicate(fd, new)
    }

    pub fn control(&mut self, fd: u64, command: u64, argument: u64) -> Result<u64> {
        let host = self.host(fd)?;
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => self.duplicate(fd, argument),
            // Close-on-exec means nothing where there is no exec.
            F_GETFD | F_SETFD => Ok(0),
            F_GETFL => Ok(super::paths::guest_flags(rustix::fs::fcntl_getfl(host)?)),
            _ => Err(Errno::INVAL),
        }
    }

    /// Answers only the request by which `isatty` asks.
    pub fn ioctl(&self, mut user: User, fd: u64, request: u64, address: u64) -> Result<u64> {
        if !io::IsTerminal::is_terminal(&self.host(fd)?) || request != TCGETS {
            return Err(Errno::NOTTY);
        }
        user.write(address, &[0; TERMIOS_SIZE])
    }

    pub fn seek(&self, fd: u64, offset: u64, whence: u64) -> Result<u64> {
        let from = match whence {
            0 => SeekFrom::Start(offset),
            1 => SeekFrom::Current(offset as i64),
            2 => SeekFrom::End(offset as i64),
            _ => return Err(Errno::INVAL),
        };
        rustix::fs::seek(self.host(fd)?, from)
    }

    pub fn read(
        &self,
        mut user: User,
        fd: u64,
        buffers: &[Buffer],
        at: Option<u64>,
    ) -> Result<u64> {
        let host = self.host(fd)?;
        // One host read, as a second could block where the guest's would not.
        let total = total_len(&user, buffers, Permissions::WRITE)?;
        let mut bytes = vec![0; total as usize];
        let len = match at {
            Some(offset) => rustix::io::pread(host, &mut bytes[..], offset)?,
            None => rustix::io::read(host, &mut bytes[..])?,
        };
        let mut rest = &bytes[..len];
        for &[address, len] in buffers {
            let part;
            (part, rest) = rest.split_at(rest.len().min(len as usize));
            user.write(address, part)?;
        }
        Ok(len as u64)
    }

    pub fn write(&self, user: User, fd: u64, buffers: &[Buffer], at: Option<u64>) -> Result<u64> {
        let host = self.host(fd)?;
        let mut room = total_len(&user, buffers, Permissions::READ)?;
        let mut bytes = Vec::new();
        for &[address, len] in buffers {
            bytes.append(&mut user.read(address, len.min(room))?);
            room -= len.min(room);
        }
        Ok(match at {
            Some(offset) => rustix::io::pwrite(host, &bytes, offset)?,
            None => rustix::io::write(host, &bytes)?,
        } as u64)
    }

    /// Fills freshly mapped `pages` from a file, as far as it reaches.
    pub fn copy_out(
        &self,
        memory: &mut Memory,
        fd: u64,
        offset: u64,
        pages: Range<u64>,
    ) -> Result<()> {
        let mut bytes = vec![0; CHUNK.min(pages.end - pages.start) as usize];
        let mut next = pages.start;
        loop {
            let room = bytes.len().min((pages.end - next) as usize);
            let offset = offset.saturating_add(next - pages.start);
            match rustix::io::pread(self.host(fd)?, &mut bytes[..room], offset)? {
                0 => return Ok(()),
                len => {
                    memory.write(next, &bytes[..len]).or(Err(Errno::FAULT))?;
                    next += len as u64;
                }
            }
        }
    }

    /// `getdents64`. The guest's records are as long as the host's, so one host read fills them.
    pub fn list(&self, mut user: User, fd: u64, [address, len]: Buffer) -> Result<u64> {
        user.check(address, len, Permissions::WRITE)?;
        let mut buffer = vec![MaybeUninit::uninit(); len.min(CHUNK) as usize];
        let mut entries = RawDir::new(self.host(fd)?, &mut buffer);
        let mut records = Vec::new();
        while let Some(entry) = entries.next().transpose()? {
            let name = entry.file_name().to_bytes_with_nul();
            let size = (19 + name.len() as u64).next_multiple_of(8);
            let kind = u64::from(entry.file_type().as_raw_mode() >> 12) % 15;
            let end = records.len() + size as usize;
            let header = [(entry.ino(), 8), (entry.next_entry_cookie(), 8), (size, 2), (kind, 1)];
            records.extend(user.layout.pack(header).iter().chain(name));
            records.resize(end, 0);
            if entries.is_buffer_empty() {
                break;
            }
        }
        user.write(address, &records).and(Ok(records.len() as u64))
    }
}

/// The array of `iovec` at `address`.
pub fn vectors(user: &User, address: u64, count: u64) -> Result<Vec<Buffer>> {
    if count > MAX_VECTORS {
        return Err(Errno::INVAL);
    }
    Ok(user.read_numbers(address, 2 * count, user.layout.word_size())?.as_chunks().0.to_vec())
}

/// How much one call transfers. Linux too stops a little short of 2 GiB.
fn total_len(user: &User, buffers: &[Buffer], needed: Permissions) -> Result<u64> {
    let checked = |&[address, len]: &Buffer| user.check(address, len, needed).and(Ok(len));
    Ok(buffers.iter().map(checked).sum::<Result<u64>>()?.min(0x7fff_f000))
}

/// Writes the generic `struct stat` of `host`.
pub fn write_status(mut user: User, host: BorrowedFd, address: u64) -> Result<u64> {
    let stat = rustix::fs::fstat(host)?;
    let id = super::system::USER_ID;
    // The types of these fields differ from host to host.
    #[allow(clippy::unnecessary_cast)]
    let fields = [
        (stat.st_dev as u64, 8),
        (stat.st_ino as u64, 8),
        (stat.st_mode as u64, 4),
        (stat.st_nlink as u64, 4),
        (id, 4),
        (id, 4),
        (stat.st_rdev as u64, 8),
        (0, 8),
        (stat.st_size as u64, 8),
        (stat.st_blksize as u64, 4),
        (0, 4),
        (stat.st_blocks as u64, 8),
        (stat.st_atime as u64, 8),
        (stat.st_atime_nsec as u64, 8),
        (stat.st_mtime as u64, 8),
        (stat.st_mtime_nsec as u64, 8),
        (stat.st_ctime as u64, 8),
        (stat.st_ctime_nsec as u64, 8),
        (0, 8),
    ];
    user.write(address, &user.layout.pack(fields))
}

//! The host files that a guest may touch.
//!
//! A grant holds its folder open, and the kernel resolves the rest of each path beneath it, so
//! neither `..` nor a symbolic link leads out, whatever is renamed meanwhile.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

/// What a grant lets the guest do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Read files and list folders.
    Read,
    /// Also create, change, rename and remove them.
    Write,
}

#[derive(Debug)]
struct Grant {
    /// The path as the user gave it, and with its links resolved.
    names: [PathBuf; 2],
    folder: OwnedFd,
    /// The only entry of `folder` that is granted, if not all are.
    file: Option<OsString>,
    access: Access,
}

impl Grant {
    /// The way from the grant's folder to `path`, if the grant covers it.
    fn relative(&self, path: &Path) -> Option<PathBuf> {
        let rest = self.names.iter().find_map(|name| path.strip_prefix(name).ok())?;
        match &self.file {
            Some(file) => rest.as_os_str().is_empty().then(|| file.into()),
            None => Some(Path::new(".").join(rest)),
        }
    }

    fn open(&self, relative: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let mut resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
        resolve.set(ResolveFlags::NO_SYMLINKS, self.file.is_some());
        rustix::fs::openat2(&self.folder, relative, flags | OFlags::CLOEXEC, mode, resolve)
            .map_err(|error| if error == Errno::XDEV { Errno::ACCESS } else { error })
    }
}

/// Host files and folders that the guest sees under their host paths. There are none at first.
#[derive(Debug, Default)]
pub struct Grants(Vec<Grant>);

impl Grants {
    /// Grants a file, or a folder with all that lies in it. A file to write need not exist yet.
    pub fn add(&mut self, path: &Path, access: Access) -> io::Result<()> {
        let given = std::path::absolute(path)?;
        let real = match (given.canonicalize(), given.parent().zip(given.file_name())) {
            (Err(error), Some((parent, name)))
                if error.kind() == io::ErrorKind::NotFound && access == Access::Write =>
            {
                parent.canonicalize()?.join(name)
            }
            (real, _) => real?,
        };
        let (folder, file) = match real.parent().zip(real.file_name()) {
            Some((parent, name)) if !real.is_dir() => (parent, Some(name.to_owned())),
            _ => (&*real, None),
        };
        let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.0.push(Grant { names: [normalize(&given), real], folder, file, access });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Opens a [normalized](normalize) path.
    pub(super) fn open(
        &self,
        path: &Path,
        access: Access,
        flags: OFlags,
        mode: Mode,
    ) -> Result<OwnedFd> {
        self.first(path, access, |grant, relative| grant.open(&relative, flags, mode))
    }

    /// The folder and the name with which to create, rename or remove a normalized path.
    pub(super) fn entry(&self, path: &Path) -> Result<(OwnedFd, OsString)> {
        self.first(path, Access::Write, |grant, relative| {
            // A granted folder's own entry lies in its parent, which is not granted.
            let name = relative.file_name().ok_or(Errno::ACCESS)?;
            let parent = Path::new(".").join(relative.parent().ok_or(Errno::ACCESS)?);
            Ok((grant.open(&parent, OFlags::PATH, Mode::empty())?, name.to_owned()))
        })
    }

    /// The answer of the first grant that covers `path` and does not refuse `action`.
    fn first<T>(
        &self,
        path: &Path,
        access: Access,
        action: impl Fn(&Grant, PathBuf) -> Result<T>,
    ) -> Result<T> {
        let grants = self.0.iter().filter(|grant| grant.access >= access);
        grants
            .filter_map(|grant| Some(action(grant, grant.relative(path)?)))
            .find(|result| !matches!(result, Err(Errno::ACCESS)))
            .unwrap_or(Err(Errno::ACCESS))
    }
}

/// An absolute path without `.` and `..`, worked out from its text, so that it tells the guest
/// nothing of the folders that it passes through.
pub(super) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

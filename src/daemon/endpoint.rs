//! The daemon's socket, and the lock that says whether a daemon lives.
//!
//! Only the lock says so: a busy daemon is slow to answer, and a dead one leaves its socket behind.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use oncue_base::files;
use oncue_base::paths::Paths;

const SOCKET: &str = "daemon.sock";
/// A socket's address holds about 104 bytes.
const LONGEST_ADDRESS: usize = 100;

pub struct Endpoint {
    pub folder: PathBuf,
}

impl Endpoint {
    pub fn of(paths: &Paths) -> Self {
        Self {
            folder: paths.run(),
        }
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join(SOCKET)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("daemon.log")
    }

    /// Gains a byte with each start, and is removed by a daemon that has survived loading the models.
    pub fn start_marker(&self) -> PathBuf {
        self.folder.join("starting")
    }

    fn lock(&self) -> PathBuf {
        self.folder.join("daemon.lock")
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        self.with_short_path(|path| UnixStream::connect(path))
    }

    /// Becomes the daemon for as long as the file stays open. None if there is one already.
    pub fn claim(&self) -> Result<Option<(File, UnixListener)>> {
        let mut lock = files::open_private(&self.lock())?;
        // A client that is only looking holds the lock for an instant.
        let got = (0..20).any(|_| {
            lock.try_lock()
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(5)))
                .is_ok()
        });
        if !got {
            return Ok(None);
        }
        lock.set_len(0)?;
        // A full disk need not keep the daemon from serving.
        write!(lock, "{}", std::process::id()).ok();
        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        fs::remove_file(self.socket()).ok();
        let listener = self.with_short_path(|path| UnixListener::bind(path));
        let listener =
            listener.with_context(|| format!("cannot listen on {}", self.socket().display()))?;
        fs::set_permissions(self.socket(), Permissions::from_mode(0o600))?;
        Ok(Some((lock, listener)))
    }

    pub fn is_claimed(&self) -> bool {
        File::open(self.lock())
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The process id of the living daemon.
    pub fn owner(&self) -> Option<i32> {
        fs::read_to_string(self.lock())
            .ok()
            .filter(|_| self.is_claimed())?
            .parse()
            .ok()
    }

    /// Reaches a socket in a deep folder through a private link that lasts for this call.
    fn with_short_path<T>(&self, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        if self.socket().as_os_str().len() <= LONGEST_ADDRESS {
            return open(&self.socket());
        }
        let scratch = tempfile::Builder::new()
            .prefix("oncue-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp")?;
        std::os::unix::fs::symlink(&self.folder, scratch.path().join("run"))?;
        open(&scratch.path().join("run").join(SOCKET))
    }
}

//! The daemon's socket, and the lock that says whether a daemon lives.
//!
//! Only the lock says so: a busy daemon is slow to answer, and a dead one leaves its socket behind.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use oncue_base::files;
use oncue_base::paths::Paths;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const SOCKET: &str = "daemon.sock";
/// A socket's address holds about 104 bytes.
const LONGEST_ADDRESS: usize = 100;
/// Two readings of one process's start time can differ by so many seconds.
const START_TIME_SLACK: u64 = 1;

pub struct Endpoint {
    pub folder: PathBuf,
}

/// What the lock file says of the daemon. A process id alone proves nothing: a home can be shared
/// with another machine or container, where the same number is another process.
#[derive(Serialize, Deserialize)]
struct Owner {
    pid: u32,
    host: Option<String>,
    start_time: u64,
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

    /// This file gains a byte with each start. A daemon that survives loading the models removes
    /// it.
    pub fn start_marker(&self) -> PathBuf {
        self.folder.join("starting")
    }

    fn lock(&self) -> PathBuf {
        self.folder.join("daemon.lock")
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        self.with_short_path(|path| UnixStream::connect(path))
    }

    /// Makes this process the daemon for as long as the file stays open. None if there is one.
    pub fn claim(&self) -> Result<Option<(File, UnixListener)>> {
        let mut lock = files::open_private(&self.lock())?;
        if !try_lock_briefly(&lock) {
            return Ok(None);
        }
        lock.set_len(0)?;
        // A full disk need not keep the daemon from serving.
        lock.write_all(&serde_json::to_vec(&Owner::of(std::process::id()))?)
            .ok();

        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        fs::remove_file(self.socket()).ok();
        let listener = self
            .with_short_path(|path| UnixListener::bind(path))
            .with_context(|| format!("cannot listen on {}", self.socket().display()))?;
        fs::set_permissions(self.socket(), Permissions::from_mode(0o600))?;
        Ok(Some((lock, listener)))
    }

    pub fn is_claimed(&self) -> bool {
        File::open(self.lock())
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// False once the folder has been removed, and perhaps claimed by another daemon.
    pub fn is_claimed_by_this_process(&self) -> bool {
        self.owner()
            .is_some_and(|owner| owner.pid == std::process::id())
    }

    /// The other machine whose daemon holds the lock, if the home is shared with one. A lock can
    /// hold across machines, and a socket cannot.
    pub fn other_host(&self) -> Option<String> {
        let host = self.owner()?.host?;
        (Some(&host) != System::host_name().as_ref()).then_some(host)
    }

    /// Kills the daemon, but only if the process on this machine is provably the lock's owner.
    pub fn kill_owner(&self) -> Result<()> {
        let pid = self
            .owner()
            .filter(Owner::is_alive_here)
            .map(|owner| owner.pid.cast_signed());
        match pid.and_then(rustix::process::Pid::from_raw) {
            Some(pid) => rustix::process::kill_process(pid, rustix::process::Signal::KILL)
                .context("cannot stop the daemon"),
            None if self.is_claimed() => bail!(
                "the process that holds {} does not answer, and is not known to run here: \
                 stop it on the machine or in the container that started it",
                self.lock().display()
            ),
            None => Ok(()),
        }
    }

    fn owner(&self) -> Option<Owner> {
        let bytes = fs::read(self.lock()).ok().filter(|_| self.is_claimed())?;
        serde_json::from_slice(&bytes).ok()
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
        let link = scratch.path().join("run");
        std::os::unix::fs::symlink(&self.folder, &link)?;
        open(&link.join(SOCKET))
    }
}

/// A client that only looks whether a daemon lives holds the lock for an instant.
fn try_lock_briefly(lock: &File) -> bool {
    for _ in 0..20 {
        if lock.try_lock().is_ok() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

impl Owner {
    fn of(pid: u32) -> Option<Self> {
        let mut system = System::new();
        let pids = [Pid::from_u32(pid)];
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&pids),
            false,
            ProcessRefreshKind::nothing(),
        );
        let start_time = system.process(pids[0])?.start_time();
        Some(Self {
            pid,
            host: System::host_name(),
            start_time,
        })
    }

    fn is_alive_here(&self) -> bool {
        Self::of(self.pid).is_some_and(|here| {
            here.host == self.host && here.start_time.abs_diff(self.start_time) <= START_TIME_SLACK
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[derive(Clone, Copy, PartialEq)]
    enum Lock {
        Held,
        Stale,
    }

    /// Starts a process, writes what `describe` says of it in the lock file, and returns whether
    /// `kill_owner` kills it.
    fn is_killed(lock: Lock, describe: impl FnOnce(Owner) -> String) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let endpoint = Endpoint {
            folder: folder.path().to_owned(),
        };
        let _claim = (lock == Lock::Held).then(|| endpoint.claim().unwrap().unwrap());
        let mut process = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        fs::write(endpoint.lock(), describe(Owner::of(process.id()).unwrap())).unwrap();

        endpoint.kill_owner().ok();

        // Waiting closes the process's input, so that it ends by itself if it is still there.
        process.wait().unwrap().signal().is_some()
    }

    fn json(owner: Owner) -> String {
        serde_json::to_string(&owner).unwrap()
    }

    #[test]
    fn the_process_that_a_held_lock_describes_is_killed() {
        assert!(is_killed(Lock::Held, json));
    }

    #[test]
    fn the_process_that_a_stale_lock_describes_is_spared() {
        assert!(!is_killed(Lock::Stale, json));
    }

    #[test]
    fn a_process_with_the_id_of_another_machines_daemon_is_spared() {
        let host = Some("another machine".to_owned());
        assert!(!is_killed(Lock::Held, |real| json(Owner { host, ..real })));
    }

    #[test]
    fn a_later_process_with_the_same_id_is_spared() {
        let earlier = |real: Owner| {
            let start_time = real.start_time - 60;
            json(Owner { start_time, ..real })
        };
        assert!(!is_killed(Lock::Held, earlier));
    }

    #[test]
    fn a_bare_process_id_proves_nothing() {
        assert!(!is_killed(Lock::Held, |real| real.pid.to_string()));
    }
}

//! GPUs: opening one, checking its arithmetic, choosing between it and the CPU, and giving it up.

mod open;
mod placement;
pub(crate) mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Error, Result, bail};
use candle_core::Device;
use oncue_base::settings::DeviceChoice;

pub use open::check_support;
pub(crate) use open::open_gpu;
pub use placement::Placement;

/// A device that runs candle's operations, until its first error.
///
/// After most errors CUDA answers every later call with the same one, so a device that has failed
/// is not used again. Its clones, which the models hold, fail with it.
#[derive(Clone, Debug)]
pub struct CandleDevice {
    raw: Device,
    failure: Arc<OnceLock<String>>,
    /// A pass holds this, because candle's products share their scratch memory between threads.
    turn: Arc<Mutex<()>>,
}

impl CandleDevice {
    pub(crate) fn new(raw: Device) -> Self {
        Self {
            raw,
            failure: Arc::default(),
            turn: Arc::default(),
        }
    }

    /// Gives the device up, and returns the error that all further work on it gets.
    pub fn fail(&self, cause: &str) -> Error {
        let describe = || format!("the {} device failed: {cause}", self.kind());
        Error::msg(self.failure.get_or_init(describe).clone())
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    pub(crate) fn raw(&self) -> &Device {
        &self.raw
    }

    pub(crate) fn kind(&self) -> DeviceChoice {
        match self.raw {
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda(_) => DeviceChoice::Cuda,
            Device::Metal(_) => DeviceChoice::Metal,
        }
    }

    /// Runs one pass, once no other thread is running one.
    pub(crate) fn run<T>(&self, pass: impl FnOnce() -> Result<T>) -> Result<T> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.complete(pass)
    }

    /// Does the work, and waits for the device to finish it. A panic or an error of candle's fails
    /// the device, and other errors, such as a missing file, do not.
    pub(crate) fn complete<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(failure) = self.failure() {
            bail!("{failure}");
        }
        let work_and_wait = || {
            let result = work();
            // CUDA has a stream for each thread, and the next work may come on another thread.
            self.raw.synchronize()?;
            result
        };

        match catch_unwind(AssertUnwindSafe(|| in_autorelease_pool(work_and_wait))) {
            Ok(Err(error)) if error.is::<candle_core::Error>() => {
                Err(self.fail(&without_backtrace(&error)))
            }
            Ok(result) => result,
            Err(_) => Err(self.fail("candle panicked")),
        }
    }
}

/// Metal's temporary objects are freed only when an autorelease pool ends.
#[cfg(feature = "metal")]
fn in_autorelease_pool<T>(work: impl FnOnce() -> T) -> T {
    objc2::rc::autoreleasepool(|_| work())
}

#[cfg(not(feature = "metal"))]
fn in_autorelease_pool<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// With `RUST_BACKTRACE` set, candle adds a backtrace to its messages.
fn without_backtrace(error: &Error) -> String {
    let message = format!("{error:#}");
    message.lines().next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Interrupted;

    fn device_after(work: impl FnOnce() -> Result<()>) -> CandleDevice {
        let device = CandleDevice::new(Device::Cpu);
        device.clone().run(work).unwrap_err();
        device
    }

    #[test]
    fn after_an_error_of_candles_all_work_gets_that_error() {
        let device = device_after(|| Err(candle_core::Error::msg("out of memory").into()));
        let error = device.run(|| Ok(())).unwrap_err();
        assert_eq!(error.to_string(), "the cpu device failed: out of memory");
    }

    #[test]
    fn a_panic_fails_the_device() {
        assert!(device_after(|| panic!("lost")).failure().is_some());
    }

    #[test]
    fn other_errors_leave_the_device_in_use() {
        assert_eq!(device_after(|| bail!(Interrupted)).failure(), None);
    }
}

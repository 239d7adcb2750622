//! Opens a GPU, or says why there is none to use.

use std::panic::catch_unwind;

use anyhow::{Context, Result, anyhow, bail};
use candle_core::Device;
use oncue_base::settings::DeviceChoice;

use super::{CandleDevice, without_backtrace};

/// Opens the named GPU, or for `auto` the platform's own kind.
pub fn open_gpu(choice: DeviceChoice) -> Result<CandleDevice> {
    check_support(choice)?;

    let gpu = resolve(choice);
    // candle panics where there is no Metal device.
    let opened = catch_unwind(|| open_raw(gpu)).unwrap_or_else(|_| Err(anyhow!("there is none")));
    let raw = opened.map_err(|error| anyhow!(without_backtrace(&error)));
    let raw = raw.with_context(|| format!("no {gpu} device could be opened"))?;
    Ok(CandleDevice::new(raw))
}

/// Returns an error if this build or this system lacks what the device needs. It starts no GPU, and
/// so is quick enough for any command.
pub fn check_support(choice: DeviceChoice) -> Result<()> {
    match resolve(choice) {
        DeviceChoice::Cpu => Ok(()),
        #[cfg(feature = "cuda")]
        DeviceChoice::Cuda => oncue_cuda::load_driver(),
        #[cfg(feature = "metal")]
        DeviceChoice::Metal if objc2::available!(macos = 15.0) => Ok(()),
        // candle uses residency sets, which came with that version.
        #[cfg(feature = "metal")]
        DeviceChoice::Metal => bail!("Metal needs macOS 15 or later"),
        gpu => bail!("this oncue was built without the `{gpu}` feature"),
    }
}

fn resolve(choice: DeviceChoice) -> DeviceChoice {
    match choice {
        DeviceChoice::Auto if cfg!(target_os = "macos") => DeviceChoice::Metal,
        DeviceChoice::Auto => DeviceChoice::Cuda,
        named => named,
    }
}

fn open_raw(gpu: DeviceChoice) -> Result<Device> {
    match gpu {
        #[cfg(feature = "cuda")]
        DeviceChoice::Cuda => oncue_cuda::open(),
        #[cfg(feature = "metal")]
        DeviceChoice::Metal => open_metal(),
        other => bail!("this build has no GPU named {other}"),
    }
}

/// On a GPU that is too small, CUDA fails while the models load. Metal would page them instead.
#[cfg(feature = "metal")]
fn open_metal() -> Result<Device> {
    /// The embedder, the small judge and a long pass need this much.
    const NEEDED_MEGABYTES: usize = 400;

    let device = Device::new_metal(0)?;
    let metal = device.as_metal_device()?.metal_device();
    let megabytes = metal.recommended_max_working_set_size() / 1_000_000;
    anyhow::ensure!(
        megabytes >= NEEDED_MEGABYTES,
        "it has {megabytes} MB of memory, and the models need {NEEDED_MEGABYTES}"
    );
    Ok(device)
}

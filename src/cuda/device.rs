//! Opens the first GPU.

use anyhow::{Context, Result, anyhow};
use candle_core::Device;
use candle_core::cuda_backend::cudarc::driver::{CudaContext, DriverError};
use candle_core::cuda_backend::kernels;

use crate::capability::{Capability, Target};
use crate::libraries;

const FIRST_GPU: usize = 0;

/// The checks that need only the driver come first, since cuBLAS is slow to load.
pub fn open() -> Result<Device> {
    libraries::load_driver()?;
    let context = CudaContext::new(FIRST_GPU).map_err(describe)?;

    let (major, minor) = context.compute_capability().map_err(describe)?;
    let name = context.name().map_err(describe)?;
    let target = Target::of_ptx(kernels::FILL.ptx()).context("the kernels name no target")?;
    target.check(&name, Capability { major, minor })?;

    libraries::load_toolkit()?;
    let device = Device::new_cuda(FIRST_GPU)?;
    // SAFETY: cudarc makes two events for each allocation, and reads them only once a second
    // stream has been created. candle creates none: it uses each thread's default stream. The
    // caller waits for that stream before another thread uses its tensors.
    unsafe { device.as_cuda_device()?.disable_event_tracking() };
    Ok(device)
}

fn describe(error: DriverError) -> anyhow::Error {
    anyhow!("NVIDIA's driver answers {:?}", error.0)
}

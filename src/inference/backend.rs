//! Where and how the models compute.

use anyhow::Result;
use candle_core::Device;
use oncue_base::settings::DeviceChoice;
use oncue_kernels::Kernel;

use crate::device::{CandleDevice, open_gpu};

#[derive(Clone, Debug)]
pub enum Backend {
    /// The CPU runs an int8 kernel and our fused SIMD operations.
    Int8(Kernel),
    /// The device runs ordinary candle operations. GPUs use this, and tests run it on the CPU too.
    Candle(CandleDevice),
}

impl Backend {
    pub fn cpu() -> Self {
        Self::Int8(Kernel::best())
    }

    /// Returns the backend that runs a GPU's operations on the CPU.
    pub fn candle_on_cpu() -> Self {
        Self::Candle(CandleDevice::new(Device::Cpu))
    }

    /// Returns the backend, and the reason if `auto` has fallen back to the CPU.
    ///
    /// `auto` takes any GPU that opens. [`crate::Placement`] also asks whether it is faster.
    pub fn open(choice: DeviceChoice) -> Result<(Self, Option<String>)> {
        if choice == DeviceChoice::Cpu {
            return Ok((Self::cpu(), None));
        }
        match open_gpu(choice) {
            Ok(device) => Ok((Self::Candle(device), None)),
            Err(error) if choice == DeviceChoice::Auto => {
                Ok((Self::cpu(), Some(format!("{error:#}"))))
            }
            Err(error) => Err(error.context(format!("cannot use the device {choice}"))),
        }
    }

    pub fn kind(&self) -> DeviceChoice {
        match self {
            Self::Int8(_) => DeviceChoice::Cpu,
            Self::Candle(device) => device.kind(),
        }
    }

    pub fn kernel_name(&self) -> String {
        match self {
            Self::Int8(kernel) => kernel.name(),
            Self::Candle(_) => format!("candle-{}-q8_0", self.kind()),
        }
    }

    /// Returns a GPU's name, and the bytes in use on it. CUDA counts those of all processes.
    pub fn gpu(&self) -> Option<(String, u64)> {
        match self.device() {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => {
                let stream = device.cuda_stream();
                let (free, total) = stream.context().mem_get_info().ok()?;
                Some((stream.context().name().ok()?, (total - free) as u64))
            }
            #[cfg(feature = "metal")]
            Device::Metal(device) => {
                use objc2_metal::MTLDevice;
                let device = device.metal_device().as_ref();
                let used = device.currentAllocatedSize() as u64;
                Some((device.name().to_string(), used))
            }
            _ => None,
        }
    }

    /// Returns what went wrong, if this is a device that has failed.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Int8(_) => None,
            Self::Candle(device) => device.failure(),
        }
    }

    pub(crate) fn device(&self) -> &Device {
        match self {
            Self::Int8(_) => &Device::Cpu,
            Self::Candle(device) => device.raw(),
        }
    }

    /// Loads weights, which may go on while another thread runs a pass.
    pub(crate) fn load<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Self::Int8(_) => work(),
            Self::Candle(device) => device.complete(work),
        }
    }

    /// Runs one pass.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        match self {
            // Inside the pool, its threads stay awake between operations. From outside, each
            // operation would have to wake them.
            Self::Int8(_) => rayon::scope(|_| work()),
            Self::Candle(device) => device.run(work),
        }
    }
}

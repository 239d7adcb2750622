//! Where and how the models compute.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{DType, Device, Tensor};
use oncue_base::settings::DeviceChoice;
use oncue_kernels::{Kernel, QuantizedWeights};

use crate::q8::Q8Matrix;

/// A GPU must have this much free, for the embedder, the judge and a long pass.
const GPU_BYTES: usize = 400 << 20;

#[derive(Clone, Debug)]
pub enum Backend {
    /// The CPU runs an int8 kernel and our fused SIMD operations.
    Int8(Kernel),
    /// The device runs ordinary candle operations. GPUs use this, and tests run it on the CPU too.
    Candle(Device),
}

impl Backend {
    pub fn cpu() -> Self {
        Self::Int8(Kernel::best())
    }

    /// Returns the backend, and the reason if `auto` has fallen back to the CPU.
    pub fn open(choice: DeviceChoice) -> Result<(Self, Option<String>)> {
        let gpu = match choice {
            DeviceChoice::Cpu => return Ok((Self::cpu(), None)),
            DeviceChoice::Auto if cfg!(target_os = "macos") => DeviceChoice::Metal,
            DeviceChoice::Auto => DeviceChoice::Cuda,
            named => named,
        };
        match open_gpu(gpu) {
            Ok(backend) => Ok((backend, None)),
            Err(error) if choice == DeviceChoice::Auto => {
                Ok((Self::cpu(), Some(format!("{error:#}"))))
            }
            Err(error) => Err(error.context(format!("cannot use the device {gpu}"))),
        }
    }

    pub fn kind(&self) -> DeviceChoice {
        match self.device() {
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda(_) => DeviceChoice::Cuda,
            Device::Metal(_) => DeviceChoice::Metal,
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

    pub(crate) fn device(&self) -> &Device {
        match self {
            Self::Int8(_) => &Device::Cpu,
            Self::Candle(device) => device,
        }
    }

    /// Runs one load or one pass.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            // Inside the pool, its threads stay awake between operations. From outside, each
            // operation would have to wake them.
            Self::Int8(_) => rayon::scope(|_| work()),
            // Metal's temporary objects are freed only when an autorelease pool ends.
            #[cfg(feature = "metal")]
            Self::Candle(Device::Metal(_)) => objc2::rc::autoreleasepool(|_| work()),
            Self::Candle(_) => work(),
        }
    }
}

fn open_gpu(gpu: DeviceChoice) -> Result<Backend> {
    let is_cuda = gpu == DeviceChoice::Cuda;
    let is_built = (is_cuda && cfg!(feature = "cuda")) || (!is_cuda && cfg!(feature = "metal"));
    ensure!(is_built, "this oncue was built without the `{gpu}` feature");

    let open = || {
        let opened = if is_cuda {
            Device::new_cuda(0)
        } else {
            Device::new_metal(0)
        };
        let device = opened.map_err(|error| {
            anyhow!(
                "no {gpu} device could be opened: {}",
                without_backtrace(&error)
            )
        })?;

        let backend = Backend::Candle(device);
        backend
            .run(|| check_device(backend.device()))
            .with_context(|| format!("the {gpu} device failed a trial"))?;
        Ok(backend)
    };
    // Candle panics where there is no Metal device, and cudarc where a driver lacks a function.
    catch_unwind(AssertUnwindSafe(open))
        .unwrap_or_else(|_| Err(anyhow!("no {gpu} device could be opened")))
}

fn without_backtrace(error: &candle_core::Error) -> String {
    let message = error.to_string();
    message.lines().next().unwrap_or_default().to_owned()
}

/// Returns an error for a GPU that is full, or that candle's kernels were not compiled for.
pub(crate) fn check_device(device: &Device) -> Result<()> {
    const ROWS: usize = 16;
    const INPUTS: usize = 960;
    const OUTPUTS: usize = 128;
    const TOLERANCE: f32 = 0.05;

    Tensor::zeros(GPU_BYTES, DType::U8, device)?;

    let weights = QuantizedWeights::from_floats(&vec![1.0; OUTPUTS * INPUTS], INPUTS);
    let ones = Tensor::ones((ROWS, INPUTS), DType::F32, device)?;
    let product = Q8Matrix::new(&weights, device)?.multiply(&ones)?;
    let mean = product.mean_all()?.to_scalar::<f32>()?;
    let error = (mean / INPUTS as f32 - 1.0).abs();
    ensure!(error < TOLERANCE, "it computed {mean} for {INPUTS}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_working_device_passes_the_trial() -> Result<()> {
        check_device(&Device::Cpu)
    }
}

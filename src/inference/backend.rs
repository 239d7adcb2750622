//! Where and how the models compute.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::{DType, Device, Tensor};

use super::linear::Blocks;
use oncue_base::settings::DeviceChoice;
use oncue_kernels::{Kernel, Rows};

/// What a GPU must have free: both models, and a long pass.
const GPU_BYTES: usize = 400 << 20;

#[derive(Clone, Debug)]
pub enum Backend {
    /// The CPU, with an int8 kernel and our fused SIMD operations.
    Int8(Kernel),
    /// Ordinary candle operations. This is the GPUs' path, and tests run it on the CPU too.
    Candle(Device),
}

impl Backend {
    pub fn cpu() -> Self {
        Self::Int8(Kernel::best())
    }

    /// The backend, and if `auto` has fallen back to the CPU, why.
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

    pub(super) fn device(&self) -> &Device {
        match self {
            Self::Int8(_) => &Device::Cpu,
            Self::Candle(device) => device,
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

    /// A GPU's name, and the bytes in use on it: for CUDA, by all processes.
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
                Some((
                    device.name().to_string(),
                    device.currentAllocatedSize() as u64,
                ))
            }
            _ => None,
        }
    }

    /// Runs one load or pass.
    pub(super) fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            // Inside the pool its threads stay awake between operations; from outside, each would wake them anew.
            Self::Int8(_) => rayon::scope(|_| work()),
            // Metal's temporary objects are freed only when a pool ends.
            #[cfg(feature = "metal")]
            Self::Candle(Device::Metal(_)) => objc2::rc::autoreleasepool(|_| work()),
            Self::Candle(_) => work(),
        }
    }
}

fn open_gpu(gpu: DeviceChoice) -> Result<Backend> {
    let is_cuda = gpu == DeviceChoice::Cuda;
    let is_built = [
        (cfg!(feature = "cuda"), DeviceChoice::Cuda),
        (cfg!(feature = "metal"), DeviceChoice::Metal),
    ];
    ensure!(
        is_built.contains(&(true, gpu)),
        "this oncue was built without the `{gpu}` feature"
    );
    // Without the backtrace that candle may add.
    let cause = |error: candle_core::Error| {
        error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let open = || {
        let device = if is_cuda {
            Device::new_cuda(0)
        } else {
            Device::new_metal(0)
        };
        let backend = Backend::Candle(
            device.map_err(|error| anyhow!("no {gpu} device could be opened: {}", cause(error)))?,
        );
        backend
            .run(|| try_out(backend.device()))
            .with_context(|| format!("the {gpu} device failed a trial"))?;
        Ok(backend)
    };
    // Candle panics where there is no Metal device, and cudarc where a driver lacks a function.
    catch_unwind(AssertUnwindSafe(open))
        .unwrap_or_else(|_| Err(anyhow!("no {gpu} device could be opened")))
}

/// Fails on a GPU that is full, or that the kernels were not compiled for.
pub(super) fn try_out(device: &Device) -> Result<()> {
    const WIDTH: usize = 960;
    Tensor::zeros(GPU_BYTES, DType::U8, device)?;
    let blocks = Blocks::new(&Rows::of_weights(&[1.0; 128 * WIDTH], WIDTH), device)?;
    let product = blocks
        .multiply(&Tensor::ones((16, WIDTH), DType::F32, device)?)?
        .mean_all()?
        .to_scalar::<f32>()?;
    ensure!(
        (product / WIDTH as f32 - 1.0).abs() < 0.05,
        "it computed {product} for {WIDTH}"
    );
    Ok(())
}

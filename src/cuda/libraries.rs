//! CUDA's libraries, and the functions of each that candle calls.
//!
//! If a function is missing from these lists, the program still works, but the linker adds its
//! library after all. `.ci/devices cuda` then fails, and names the function.

use anyhow::Result;
use candle_core::cuda_backend::cudarc::driver::sys::CUDA_VERSION;

use crate::forwarding::{forward, load};

// candle's quantized kernels register with the runtime before `main`, so that one cannot wait. Its
// static form is small, and looks for the driver only when a kernel is launched.
#[link(name = "cudart_static", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

forward! {
    DRIVER:
    cuCtxDestroy_v2 cuCtxGetCurrent cuCtxSetCurrent cuDeviceGet cuDeviceGetAttribute cuDeviceGetName
    cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuEventCreate cuEventDestroy_v2
    cuEventRecord cuGetErrorString cuInit cuLaunchKernel cuMemAllocAsync cuMemAlloc_v2
    cuMemFreeAsync cuMemFree_v2 cuMemGetInfo_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuMemcpyHtoDAsync_v2 cuMemcpyPeerAsync cuMemsetD8Async cuModuleGetFunction cuModuleLoad
    cuModuleLoadData cuModuleUnload cuStreamDestroy_v2 cuStreamIsCapturing cuStreamSynchronize
    cuStreamWaitEvent
}
forward! {
    CUBLAS:
    cublasCreate_v2 cublasDestroy_v2 cublasDgemmStridedBatched cublasGemmStridedBatchedEx
    cublasSetStream_v2
}
forward! {
    CURAND:
    curandCreateGenerator curandDestroyGenerator curandSetPseudoRandomGeneratorSeed curandSetStream
}

/// Loads the library that comes with NVIDIA's driver. That starts no GPU.
pub fn load_driver() -> Result<()> {
    // SAFETY: This is the library that cudarc's declarations describe.
    unsafe { load("libcuda.so.1", DRIVER) }
}

/// Loads the libraries that come with the CUDA toolkit.
pub fn load_toolkit() -> Result<()> {
    let major_version = CUDA_VERSION / 1000;
    // SAFETY: These are the libraries, in the versions, that cudarc's declarations describe.
    unsafe {
        load(&format!("libcublas.so.{major_version}"), CUBLAS)?;
        load("libcurand.so.10", CURAND)
    }
}

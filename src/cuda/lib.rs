//! Opens an NVIDIA GPU, and loads CUDA's libraries only then.
//!
//! candle asks the linker for those libraries. Every process would then load them before `main`,
//! which takes a hook many times as long as its own work, and fails where they are missing. So
//! this crate defines the functions that candle calls, and the linker needs no library for them.
//!
//! Without the `cuda` feature, the crate has only its tests.

#[cfg(any(feature = "cuda", test))]
mod capability;
#[cfg(feature = "cuda")]
mod device;
#[cfg(any(feature = "cuda", test))]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod forwarding;
#[cfg(feature = "cuda")]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod libraries;

/// On other platforms the libraries are linked in the usual way, and are loaded already.
#[cfg(feature = "cuda")]
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod libraries {
    pub fn load_driver() -> anyhow::Result<()> {
        Ok(())
    }

    pub fn load_toolkit() -> anyhow::Result<()> {
        Ok(())
    }
}

#[cfg(feature = "cuda")]
pub use {device::open, libraries::load_driver};

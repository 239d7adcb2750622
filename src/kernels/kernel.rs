//! Which int8 kernels this CPU can run.

use crate::library;
#[cfg(target_arch = "x86_64")]
use crate::vnni::Flavour;

/// An implementation of the int8 product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// The `rten-gemm` crate picks Arm's dot product, AVX-512 VNNI, AVX2 or plain code.
    Library,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Vnni(Flavour),
}

impl Kernel {
    /// These are all kernels for this architecture, the fastest first.
    const ALL: &[Self] = &[
        #[cfg(target_arch = "x86_64")]
        Self::Vnni(Flavour::Avx512),
        #[cfg(target_arch = "x86_64")]
        Self::Vnni(Flavour::Avx),
        #[cfg(target_arch = "x86_64")]
        Self::Avx2,
        Self::Library,
        #[cfg(all(target_arch = "x86_64", test))]
        Self::Vnni(Flavour::EmulatedAvx512),
        #[cfg(all(target_arch = "x86_64", test))]
        Self::Vnni(Flavour::EmulatedAvx),
    ];

    /// Returns the kernels that this CPU can run, the fastest first.
    pub fn available() -> Vec<Self> {
        let all = Self::ALL.iter().copied();
        all.filter(|kernel| kernel.is_available()).collect()
    }

    pub fn best() -> Self {
        Self::available()[0]
    }

    pub fn name(self) -> String {
        match self {
            Self::Library => format!("rten-{}", library::kernel_name()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "oncue-avx2".to_owned(),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(flavour) => format!("oncue-{}", flavour.name()),
        }
    }

    pub(crate) fn is_available(self) -> bool {
        match self {
            Self::Library => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2"),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(flavour) => flavour.is_available(),
        }
    }
}

//! Which GPUs a build's kernels run on. candle compiles them for one compute capability.

use std::fmt;

use anyhow::{Result, ensure};

/// What the kernels were compiled for.
pub struct Target {
    capability: Capability,
    /// Code for a target such as `sm_90a` runs on that one capability. Other code runs on the later
    /// minor versions too.
    is_exact: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Capability {
    pub major: i32,
    pub minor: i32,
}

impl Target {
    /// Reads a line such as `.target sm_86`.
    pub fn of_ptx(ptx: &str) -> Option<Self> {
        let (_, rest) = ptx.split_once(".target sm_")?;
        let name = rest.split([',', '\r', '\n']).next()?;
        let number: i32 = name.trim_end_matches(['a', 'f']).parse().ok()?;

        Some(Self {
            capability: Capability {
                major: number / 10,
                minor: number % 10,
            },
            is_exact: name.ends_with('a'),
        })
    }

    /// Returns an error that says how to build for the GPU, unless the kernels run on it.
    pub fn check(&self, gpu_name: &str, gpu: Capability) -> Result<()> {
        let built = self.capability;
        let is_later_minor = gpu.major == built.major && gpu > built;
        ensure!(
            gpu == built || (is_later_minor && !self.is_exact),
            "the {gpu_name} has compute capability {gpu}, and this oncue was built for {built}: \
             install it again with CUDA_COMPUTE_CAP={}{}",
            gpu.major,
            gpu.minor
        );
        Ok(())
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(target: &str, major: i32, minor: i32) -> Result<()> {
        let ptx = format!(".version 9.0\n.target {target}\n.address_size 64\n");
        let target = Target::of_ptx(&ptx).unwrap();
        target.check("GPU", Capability { major, minor })
    }

    #[test]
    fn a_build_serves_the_later_minor_versions() {
        assert!(check("sm_80", 8, 0).is_ok());
        assert!(check("sm_80", 8, 9).is_ok());
        assert!(check("sm_86", 8, 0).is_err());
        assert!(check("sm_80", 9, 0).is_err());
    }

    #[test]
    fn a_build_for_one_architecture_serves_no_other() {
        assert!(check("sm_120a", 12, 0).is_ok());
        assert!(check("sm_120a", 12, 1).is_err());
        assert!(check("sm_121f", 12, 1).is_ok());
    }

    #[test]
    fn the_error_names_both_capabilities_and_the_remedy() {
        assert_eq!(
            check("sm_90a", 8, 6).unwrap_err().to_string(),
            "the GPU has compute capability 8.6, and this oncue was built for 9.0: \
             install it again with CUDA_COMPUTE_CAP=86"
        );
    }
}

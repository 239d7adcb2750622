//! Stands in for a shared library's functions, so that it can be loaded long after the start.
//!
//! Each stand-in has the function's name, and is one jump through a pointer. A jump leaves the
//! registers and the stack alone, so the stand-in need not know the function's arguments.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use anyhow::{Context, Result};
use libloading::Library;

/// Defines a stand-in for each function, and a list of them under the given name.
macro_rules! forward {
    ($list:ident: $($function:ident)+) => {
        $(
            #[allow(non_upper_case_globals)]
            static $function: $crate::forwarding::Function =
                $crate::forwarding::Function::named(stringify!($function));

            // Each has a section of its own, which the linker drops if nothing calls it. It is
            // hidden, so that the libraries' own calls do not come here.
            std::arch::global_asm!(
                concat!(".pushsection .text.", stringify!($function), ",\"ax\",@progbits"),
                concat!(".globl ", stringify!($function)),
                concat!(".hidden ", stringify!($function)),
                concat!(stringify!($function), ": jmp qword ptr [rip + {function}]"),
                ".popsection",
                function = sym $function,
            );
        )+
        static $list: &[&$crate::forwarding::Function] = &[$(&$function),+];
    };
}
#[cfg(feature = "cuda")]
pub(crate) use forward;

/// The stand-in jumps through the first field, so the fields keep their order.
#[repr(C)]
pub struct Function {
    address: AtomicPtr<c_void>,
    name: &'static str,
}

impl Function {
    pub const fn named(name: &'static str) -> Self {
        Self {
            address: AtomicPtr::new(called_too_early as *mut c_void),
            name,
        }
    }
}

/// Loads the library for good, and points the stand-ins at its functions.
///
/// # Safety
///
/// The library's initialisers run, and its functions must be those that the callers have declared.
pub unsafe fn load(file: &str, functions: &[&Function]) -> Result<()> {
    // SAFETY: The caller vouches for the library.
    let library = unsafe { Library::new(file) };
    let library = library.with_context(|| format!("{file} cannot be loaded"))?;
    let library = Box::leak(Box::new(library));

    for function in functions {
        // SAFETY: Only the symbol's address is taken, and the library is never unloaded.
        let address = unsafe { library.get::<*mut c_void>(function.name) };
        let address = address.with_context(|| format!("{file} is too old"))?;
        function.address.store(*address, Ordering::SeqCst);
    }
    Ok(())
}

extern "C" fn called_too_early() {
    panic!("a function of CUDA was called before its library was loaded");
}

#[cfg(test)]
mod tests {
    use super::*;

    // Nothing else in the program calls this Bessel function.
    forward!(MATHS: jn);
    forward!(INVENTED: oncue_invented);

    unsafe extern "C" {
        #[link_name = "jn"]
        safe fn bessel(order: i32, x: f64) -> f64;
    }

    fn error_of(file: &str) -> String {
        // SAFETY: These files are the system's own or are missing, and nothing is called.
        format!("{:#}", unsafe { load(file, INVENTED) }.unwrap_err())
    }

    #[test]
    fn a_stand_in_passes_on_its_arguments_and_the_result() -> Result<()> {
        // SAFETY: `bessel` has the signature of the C library's `jn`.
        unsafe { load("libm.so.6", MATHS)? };
        assert!((bessel(1, 2.0) - 0.576_725).abs() < 1e-6);
        Ok(())
    }

    #[test]
    fn a_missing_library_is_named() {
        assert!(error_of("libmissing.so.1").starts_with("libmissing.so.1 cannot be loaded"));
    }

    #[test]
    fn a_missing_function_is_named() {
        assert!(error_of("libm.so.6").contains("oncue_invented"));
    }
}

//! The entry point for libFuzzer, which `.ci/fuzz` runs.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    oncue_fuzz::parse(input);
});

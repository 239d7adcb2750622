//! Computes the adapters' checksums, so that no process has to read an adapter to name its version.

use std::{fs, io};

fn main() -> io::Result<()> {
    for model in ["embedder", "judge", "large-judge"] {
        let path = format!("../../models/adapters/{model}.safetensors");
        let checksum = crc32fast::hash(&fs::read(&path)?);
        println!("cargo::rerun-if-changed={path}");
        println!("cargo::rustc-env=ADAPTER_CHECKSUM_{model}={checksum:08x}");
    }
    Ok(())
}

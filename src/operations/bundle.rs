//! A bundle is one archive with all that a machine without a network needs. This module writes
//! one, and installs from one that has been unpacked.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use oncue_agents::install::package_files;
use oncue_base::files;
use oncue_inference::models::{Model, Models, PREPARED_FILES};
use tempfile::{NamedTempFile, TempPath};

// These paths start in the folder in which the archive is unpacked.
const FOLDER: &str = "oncue-bundle";
const BINARY: &str = "oncue-bundle/bin/oncue";
/// The launcher is a script, so that it can explain itself on the wrong platform.
const LAUNCHER: &str = "oncue";
/// This list is in the format of `sha256sum -c`.
const CHECKSUMS: &str = "oncue-bundle/SHA256SUMS";

const LICENCES: [(&str, &str); 4] = [
    ("LICENSE-MIT", include_str!("../../LICENSE-MIT")),
    ("LICENSE-APACHE", include_str!("../../LICENSE-APACHE")),
    ("NOTICE", include_str!("../../NOTICE")),
    ("CRATES", include_str!("../../assets/install/CRATES")),
];
const EXECUTABLE_MODE: u32 = 0o755;
const DATA_MODE: u32 = 0o644;

/// An unpacked bundle whose every file has been checked.
pub struct Bundle {
    root: PathBuf,
    /// The models that `install` takes from it.
    pub models: Vec<Model>,
}

impl Bundle {
    /// Returns the bundle that this binary is part of, if there is one.
    pub fn around(binary: &Path) -> Result<Option<Self>> {
        let depth = Path::new(BINARY).components().count();
        let root = match binary.ancestors().nth(depth) {
            Some(root) if binary.ends_with(BINARY) => root.to_owned(),
            _ => return Ok(None),
        };
        let models =
            verify(&root).context("the bundle is damaged or incomplete, so nothing was changed")?;
        Ok(Some(Self { root, models }))
    }

    /// Copies everything out, so that the bundle can be removed. The binary is replaced last, and
    /// an oncue that is running keeps its old file.
    pub fn install(&self, binary: &Path, models: &Models) -> Result<()> {
        let cannot_write = || format!("cannot write {}", binary.display());
        let draft = self.draft_binary(binary).with_context(cannot_write)?;

        for &model in &self.models {
            models.copy_prepared(model, &bundled_models(&self.root))?;
        }
        for (name, text) in LICENCES {
            files::replace(&models.root().join(name), text.as_bytes())?;
        }
        draft.persist(binary).with_context(cannot_write)
    }

    /// Copies the bundle's binary to a temporary file beside `target`.
    fn draft_binary(&self, target: &Path) -> Result<TempPath> {
        let mut draft = files::draft(target, &[])?;
        io::copy(&mut File::open(self.root.join(BINARY))?, &mut draft)?;
        finish_draft(&draft, EXECUTABLE_MODE)?;
        Ok(draft.into_temp_path())
    }
}

/// An oncue binary that is to be packed.
pub struct Executable {
    bytes: Vec<u8>,
    /// This is a name such as `linux-x86_64`.
    pub platform: &'static str,
}

impl Executable {
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
        let Some(platform) = platform_of(&bytes) else {
            bail!("{shown} is not a program for Linux or macOS on x86-64 or aarch64");
        };
        Ok(Self { bytes, platform })
    }

    /// A binary with other adapters would not take the models that this one prepared.
    pub fn has_our_adapters(&self) -> bool {
        let has_adapter = |model: &Model| memchr::memmem::find(&self.bytes, model.adapter());
        Model::ALL.iter().all(|model| has_adapter(model).is_some())
    }

    /// Returns where the archive goes. `requested` may name a file, a folder or nothing.
    pub fn archive_path(&self, requested: Option<PathBuf>) -> PathBuf {
        let name = format!("oncue-{}-{}.tar", env!("CARGO_PKG_VERSION"), self.platform);
        match requested {
            Some(folder) if folder.is_dir() => folder.join(name),
            Some(file) => file,
            None => PathBuf::from(name),
        }
    }
}

/// Writes a bundle, which is gzipped if its name says so. It appears whole or not at all.
pub fn write(archive: &Path, executable: &Executable, models: &Models) -> Result<()> {
    for model in models.installed() {
        models.ensure_ready(model)?;
    }
    write_archive(archive, executable, models)
        .with_context(|| format!("cannot write {}", archive.display()))
}

fn write_archive(path: &Path, executable: &Executable, models: &Models) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder");
    let draft = files::draft(path, &[])?;
    let file = BufWriter::new(draft.as_file());

    let extension = path.extension().unwrap_or_default();
    if extension == "gz" || extension == "tgz" {
        let encoder = GzEncoder::new(file, Compression::fast());
        pack(encoder, executable, models)?.finish()?.flush()?;
    } else {
        pack(file, executable, models)?.flush()?;
    }

    finish_draft(&draft, DATA_MODE)?;
    draft.persist(path)?;
    Ok(())
}

fn pack<W: Write>(out: W, executable: &Executable, models: &Models) -> Result<W> {
    let launcher = include_str!("../../assets/install/launcher.sh")
        .replace("@PLATFORM@", executable.platform)
        .replace("@SHA256@", &files::sha256(executable.bytes.as_slice())?);

    let mut archive = ArchiveWriter {
        tar: tar::Builder::new(out),
        checksums: String::new(),
    };
    archive.add_bytes(Path::new(LAUNCHER), EXECUTABLE_MODE, launcher.as_bytes())?;
    archive.add_bytes(Path::new(BINARY), EXECUTABLE_MODE, &executable.bytes)?;
    for (name, text) in LICENCES {
        archive.add_bytes(&Path::new(FOLDER).join(name), DATA_MODE, text.as_bytes())?;
    }
    for file in package_files()? {
        let name = Path::new(FOLDER).join(file.path);
        archive.add_bytes(&name, DATA_MODE, file.text.as_bytes())?;
    }
    let packed = models.installed();
    let names = bundled_model_names(&packed);
    for (name, source) in names.iter().zip(model_files(models, &packed)) {
        archive.add_file(name, &source)?;
    }
    archive.finish()
}

/// A tar archive that ends with the checksums of its files.
struct ArchiveWriter<W: Write> {
    tar: tar::Builder<W>,
    checksums: String,
}

impl<W: Write> ArchiveWriter<W> {
    fn add_bytes(&mut self, name: &Path, mode: u32, bytes: &[u8]) -> Result<()> {
        self.record_checksum(name, bytes)?;
        self.append(name, mode, bytes.len() as u64, bytes)
    }

    fn add_file(&mut self, name: &Path, source: &Path) -> Result<()> {
        self.record_checksum(name, File::open(source)?)?;
        let size = fs::metadata(source)?.len();
        self.append(name, DATA_MODE, size, File::open(source)?)
    }

    fn finish(mut self) -> Result<W> {
        let list = std::mem::take(&mut self.checksums);
        let size = list.len() as u64;
        self.append(Path::new(CHECKSUMS), DATA_MODE, size, list.as_bytes())?;
        Ok(self.tar.into_inner()?)
    }

    fn record_checksum(&mut self, name: &Path, content: impl Read) -> Result<()> {
        self.checksums += &format!("{}  {}\n", files::sha256(content)?, name.display());
        Ok(())
    }

    fn append(&mut self, name: &Path, mode: u32, size: u64, content: impl Read) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(mode);
        header.set_mtime(jiff::Timestamp::now().as_second().cast_unsigned());
        Ok(self.tar.append_data(&mut header, name, content)?)
    }
}

/// Checks every file of the bundle that was unpacked in `root`, and returns its models.
fn verify(root: &Path) -> Result<Vec<Model>> {
    let list = files::read_text(&root.join(CHECKSUMS))?;
    let checksums: HashMap<&Path, &str> = list
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(checksum, name)| (Path::new(name), checksum))
        .collect();

    let is_carried = |model: &Model| {
        let is_there =
            |name: &PathBuf| checksums.contains_key(name.as_path()) || root.join(name).exists();
        model.is_required() || bundled_model_names(&[*model]).iter().any(is_there)
    };
    let models: Vec<Model> = Model::ALL.into_iter().filter(is_carried).collect();

    // The names do not come from the list, which may be cut short or point elsewhere.
    let mut names = vec![PathBuf::from(LAUNCHER), PathBuf::from(BINARY)];
    names.extend(LICENCES.map(|(name, _)| Path::new(FOLDER).join(name)));
    for file in package_files()? {
        names.push(Path::new(FOLDER).join(file.path));
    }
    names.extend(bundled_model_names(&models));

    for name in names {
        let shown = name.display();
        let found = File::open(root.join(&name))
            .and_then(files::sha256)
            .with_context(|| format!("cannot read {shown}"))?;
        let Some(&expected) = checksums.get(name.as_path()) else {
            bail!("{CHECKSUMS} has no line for {shown}");
        };
        ensure!(
            found == expected,
            "{shown} does not match its checksum in {CHECKSUMS}"
        );
    }
    Ok(models)
}

/// Reads the system and the processor from an ELF or Mach-O header.
fn platform_of(program: &[u8]) -> Option<&'static str> {
    const ELF_MAGIC: &[u8] = b"\x7fELF";
    const ELF_X86_64: &[u8] = &[0x3e, 0];
    const ELF_AARCH64: &[u8] = &[0xb7, 0];
    const MACH_O_MAGIC: &[u8] = &[0xcf, 0xfa, 0xed, 0xfe];
    const MACH_O_X86_64: &[u8] = &[7, 0, 0, 1];
    const MACH_O_AARCH64: &[u8] = &[12, 0, 0, 1];

    let magic = program.get(..4)?;
    let mach_o_cpu = program.get(4..8);
    let elf_machine = program.get(18..20);
    match magic {
        ELF_MAGIC if elf_machine == Some(ELF_X86_64) => Some("linux-x86_64"),
        ELF_MAGIC if elf_machine == Some(ELF_AARCH64) => Some("linux-aarch64"),
        MACH_O_MAGIC if mach_o_cpu == Some(MACH_O_X86_64) => Some("macos-x86_64"),
        MACH_O_MAGIC if mach_o_cpu == Some(MACH_O_AARCH64) => Some("macos-aarch64"),
        _ => None,
    }
}

fn finish_draft(draft: &NamedTempFile, mode: u32) -> io::Result<()> {
    let file = draft.as_file();
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()
}

fn bundled_models(root: &Path) -> Models {
    Models::at(root.join(FOLDER).join("models"))
}

/// Returns the archive's names for the models' files, in the order of `model_files`.
fn bundled_model_names(models: &[Model]) -> Vec<PathBuf> {
    model_files(&bundled_models(Path::new("")), models)
}

fn model_files(folder: &Models, models: &[Model]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for &model in models {
        paths.extend(PREPARED_FILES.map(|name| folder.prepared_dir(model).join(name)));
    }
    paths
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const PROGRAM: &[u8] = b"a program";

    /// Packs stand-ins for the binary and the models, and unpacks them in a new folder.
    fn unpacked(packed: &[Model]) -> Result<TempDir> {
        let folder = TempDir::new()?;
        let models = Models::at(folder.path().join("packed-models"));
        for path in model_files(&models, packed) {
            files::replace(&path, b"a model's file")?;
        }
        let executable = Executable {
            bytes: PROGRAM.to_vec(),
            platform: "linux-x86_64",
        };

        let archive = pack(Vec::new(), &executable, &models)?;
        tar::Archive::new(archive.as_slice()).unpack(folder.path())?;
        Ok(folder)
    }

    fn error_of(folder: &TempDir) -> String {
        format!("{:#}", verify(folder.path()).unwrap_err())
    }

    #[test]
    fn a_bundle_installs_its_binary_and_its_models() -> Result<()> {
        let folder = unpacked(&Model::REQUIRED)?;
        let binary = folder.path().join("installed/oncue");
        let models = Models::at(folder.path().join("installed/models"));

        let bundle = Bundle::around(&folder.path().join(BINARY))?.unwrap();
        bundle.install(&binary, &models)?;

        assert_eq!(fs::read(binary)?, PROGRAM);
        assert!(models.is_prepared(Model::Judge));
        Ok(())
    }

    #[test]
    fn a_bundle_carries_the_large_judge_if_it_was_installed() -> Result<()> {
        for packed in [Model::REQUIRED.as_slice(), &Model::ALL] {
            assert_eq!(verify(unpacked(packed)?.path())?, packed);
        }
        Ok(())
    }

    #[test]
    fn a_changed_file_is_named() -> Result<()> {
        let folder = unpacked(&Model::REQUIRED)?;
        fs::write(folder.path().join(BINARY), "changed")?;
        assert!(error_of(&folder).contains("bin/oncue does not match"));
        Ok(())
    }

    #[test]
    fn an_empty_list_of_checksums_passes_nothing() -> Result<()> {
        let folder = unpacked(&Model::REQUIRED)?;
        fs::write(folder.path().join(CHECKSUMS), "")?;
        assert!(error_of(&folder).contains("has no line for"));
        Ok(())
    }

    #[test]
    fn only_a_programs_header_names_a_platform() {
        assert_eq!(
            platform_of(b"\xcf\xfa\xed\xfe\x0c\0\0\x01"),
            Some("macos-aarch64")
        );
        assert_eq!(platform_of(b"\x7fELF"), None);
        assert_eq!(platform_of(b"#!/bin/sh\necho this is a script"), None);
    }
}

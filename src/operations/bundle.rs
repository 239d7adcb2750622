//! One archive with all that a machine without a network needs, and installing from it once it is unpacked.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use oncue_base::files;
use oncue_inference::models::{Model, Models, PREPARED_FILES};

const FOLDER: &str = "oncue-bundle";
/// A script, since a binary for another platform could not say so.
const LAUNCHER: &str = "oncue";
const BINARY: &str = "oncue-bundle/bin/oncue";
/// As `sha256sum -c` reads it, from the folder that the archive was unpacked in.
const SUMS: &str = "oncue-bundle/SHA256SUMS";
const LICENCES: [(&str, &str); 4] = [
    ("LICENSE-MIT", include_str!("../../LICENSE-MIT")),
    ("LICENSE-APACHE", include_str!("../../LICENSE-APACHE")),
    ("NOTICE", include_str!("../../NOTICE")),
    ("CRATES", include_str!("../../assets/install/CRATES")),
];

/// A build of oncue that is to be packed.
pub struct Build {
    bytes: Vec<u8>,
    /// Such as `linux-x86_64`.
    pub platform: &'static str,
}

impl Build {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let platform = match (bytes.get(..4), bytes.get(4..8), bytes.get(18..20)) {
            (Some(b"\x7fELF"), _, Some([0x3e, 0])) => "linux-x86_64",
            (Some(b"\x7fELF"), _, Some([0xb7, 0])) => "linux-aarch64",
            (Some([0xcf, 0xfa, 0xed, 0xfe]), Some([7, 0, 0, 1]), _) => "macos-x86_64",
            (Some([0xcf, 0xfa, 0xed, 0xfe]), Some([12, 0, 0, 1]), _) => "macos-aarch64",
            _ => bail!(
                "{} is not a program for Linux or macOS on x86-64 or aarch64",
                path.display()
            ),
        };
        Ok(Self { bytes, platform })
    }

    /// A build with other adapters would not take the models that this one prepared.
    pub fn has_our_adapters(&self) -> bool {
        Model::ALL
            .iter()
            .all(|model| memchr::memmem::find(&self.bytes, model.adapter()).is_some())
    }
}

/// The archive is gzipped if its name says so. It appears whole or not at all.
pub fn write(archive: &Path, build: &Build, models: &Models) -> Result<()> {
    let write = || -> Result<()> {
        ensure!(!archive.is_dir(), "it is a folder");
        let draft = files::draft(archive, &[])?;
        let file = BufWriter::new(draft.as_file());
        if archive
            .extension()
            .is_some_and(|ending| ending == "gz" || ending == "tgz")
        {
            pack(GzEncoder::new(file, Compression::fast()), build, models)?
                .finish()?
                .flush()?;
        } else {
            pack(file, build, models)?.flush()?;
        }
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(0o644))?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(archive).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", archive.display()))
}

fn pack<W: Write>(out: W, build: &Build, models: &Models) -> Result<W> {
    let (mut archive, mut sums) = (tar::Builder::new(out), String::new());
    let mut add = |name: &str, size: u64, bytes: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(if [LAUNCHER, BINARY].contains(&name) {
            0o755
        } else {
            0o644
        });
        header.set_mtime(jiff::Timestamp::now().as_second().cast_unsigned());
        archive.append_data(&mut header, name, bytes)
    };
    let launcher =
        include_str!("../../assets/install/launcher.sh").replace("@PLATFORM@", build.platform);
    let launcher = launcher.replace("@SHA256@", &files::sha256(build.bytes.as_slice())?);
    let licences = LICENCES.map(|(name, text)| (format!("{FOLDER}/{name}"), text.as_bytes()));
    for (name, mut bytes) in [
        (LAUNCHER.to_owned(), launcher.as_bytes()),
        (BINARY.to_owned(), &build.bytes),
    ]
    .into_iter()
    .chain(licences)
    {
        sums += &format!("{}  {name}\n", files::sha256(bytes)?);
        add(&name, bytes.len() as u64, &mut bytes)?;
    }
    for (name, path) in model_files(&packed_models(Path::new(""))).zip(model_files(models)) {
        let name = name.display().to_string();
        sums += &format!("{}  {name}\n", files::sha256(File::open(&path)?)?);
        add(&name, fs::metadata(&path)?.len(), &mut File::open(&path)?)?;
    }
    add(SUMS, sums.len() as u64, &mut sums.as_bytes())?;
    Ok(archive.into_inner()?)
}

fn packed_models(top: &Path) -> Models {
    Models::at(top.join(FOLDER).join("models"))
}

fn model_files(models: &Models) -> impl Iterator<Item = PathBuf> + use<> {
    let folders = Model::ALL.map(|model| models.prepared_dir(model));
    folders
        .into_iter()
        .flat_map(|folder| PREPARED_FILES.map(|name| folder.join(name)))
}

/// An unpacked bundle whose every file has been checked.
pub struct Bundle {
    top: PathBuf,
}

impl Bundle {
    /// The bundle that this binary is part of, if any.
    pub fn around(binary: &Path) -> Result<Option<Self>> {
        let Some(top) = binary
            .ancestors()
            .nth(3)
            .filter(|_| binary.ends_with(BINARY))
        else {
            return Ok(None);
        };
        let check = || -> Result<()> {
            let list = files::read_text(&top.join(SUMS))?;
            let sums: HashMap<&Path, &str> = list
                .lines()
                .filter_map(|line| line.split_once("  "))
                .map(|(sum, name)| (Path::new(name), sum))
                .collect();
            // The names are ours and not the list's, so a list that is cut short or points elsewhere gains nothing.
            let licences = LICENCES.map(|(name, _)| Path::new(FOLDER).join(name));
            let names = [LAUNCHER, BINARY]
                .map(PathBuf::from)
                .into_iter()
                .chain(licences);
            for name in names.chain(model_files(&packed_models(Path::new("")))) {
                let found = File::open(top.join(&name))
                    .and_then(files::sha256)
                    .with_context(|| format!("cannot read {}", name.display()))?;
                let expected = sums
                    .get(name.as_path())
                    .with_context(|| format!("{SUMS} has no line for {}", name.display()))?;
                ensure!(
                    found == *expected,
                    "{} does not match its checksum in {SUMS}",
                    name.display()
                );
            }
            Ok(())
        };
        check().context("the bundle is damaged or incomplete, so nothing was changed")?;
        Ok(Some(Self {
            top: top.to_owned(),
        }))
    }

    /// Copies everything out, so that the bundle can be removed. A running oncue keeps its old file.
    pub fn install(&self, binary: &Path, models: &Models) -> Result<()> {
        let copy_binary = || -> Result<_> {
            let mut draft = files::draft(binary, &[])?;
            io::copy(&mut File::open(self.top.join(BINARY))?, &mut draft)?;
            draft
                .as_file()
                .set_permissions(Permissions::from_mode(0o755))?;
            draft.as_file().sync_all()?;
            Ok(draft.into_temp_path())
        };
        let failed = || format!("cannot write {}", binary.display());
        let draft = copy_binary().with_context(failed)?;
        for model in Model::ALL {
            models.adopt(model, &packed_models(&self.top))?;
        }
        for (name, text) in LICENCES {
            files::replace(&models.root().join(name), text.as_bytes())?;
        }
        draft.persist(binary).with_context(failed)
    }
}

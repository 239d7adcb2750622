//! Checks the manifest, and the handling of files with small stand-ins for the models.

use indicatif::ProgressBar;
use tempfile::TempDir;

use super::manifest::BaseFile;
use super::*;

fn empty_folder() -> (TempDir, Models) {
    let folder = TempDir::new().unwrap();
    let models = Models::at(folder.path().to_owned());
    (folder, models)
}

fn write_stand_ins(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    for name in [WEIGHTS, TOKENIZER] {
        fs::write(folder.join(name), name).unwrap();
    }
}

fn install_stand_in(models: &Models, model: Model) {
    write_stand_ins(&models.prepared_dir(model));
    verify::write_checksums(&models.prepared_dir(model)).unwrap();
}

fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(message.contains(expected), "{message}");
}

#[test]
fn every_judges_heads_rise_to_its_last_layer() {
    for shape in Model::ALL.map(Model::judge_shape).into_iter().flatten() {
        assert!(shape.head_depths.is_sorted_by(|a, b| a < b));
        assert_eq!(shape.head_depths.last(), Some(&shape.layers));
    }
}

#[test]
fn the_judges_can_share_a_tokenizer() {
    let [small, large] = [Model::Judge, Model::LargeJudge].map(|model| {
        let mut files = model.origin().files.iter();
        &files.find(|file| file.name == TOKENIZER).unwrap().sha256
    });
    assert_eq!(small, large);
}

#[test]
fn discarding_a_model_removes_its_old_versions_and_no_other_model() {
    for discarded in Model::ALL {
        let (_folder, models) = empty_folder();
        for model in Model::ALL {
            install_stand_in(&models, model);
        }
        let old_version = models.prepared_root().join(format!("{discarded}-old"));
        write_stand_ins(&old_version);

        models.discard_prepared(discarded).unwrap();

        assert!(!old_version.exists());
        for model in Model::ALL {
            assert_eq!(models.is_prepared(model), model != discarded, "{model}");
        }
    }
}

#[test]
fn setting_up_skips_a_prepared_model_and_names_a_file_that_it_cannot_get() {
    let (_folder, models) = empty_folder();
    let empty_stick = TempDir::new().unwrap();
    let source = Source::Folder(empty_stick.path().to_owned());
    install_stand_in(&models, Model::Embedder);
    let wanted = [Model::Embedder, Model::Judge];
    let bar = ProgressBar::hidden();

    let mut announced = Vec::new();
    let announce = |model| {
        announced.push(model);
        Ok(())
    };
    let result = models.set_up_missing(&wanted, &source, &bar, announce);

    assert_eq!(announced, [Model::Judge]);
    assert_fails(result, "cannot get tokenizer.json");
}

#[test]
fn offline_a_valid_prepared_model_needs_no_base() -> Result<()> {
    let (_folder, models) = empty_folder();
    install_stand_in(&models, Model::Judge);

    models.repair(Model::Judge, &Source::Offline, &ProgressBar::hidden())?;
    models.verify(Model::Judge)
}

#[test]
fn a_damaged_prepared_file_is_named() {
    let (_folder, models) = empty_folder();
    install_stand_in(&models, Model::Judge);
    fs::write(models.prepared_dir(Model::Judge).join(TOKENIZER), "damage").unwrap();

    let result = models.ensure_ready(Model::Judge);

    assert_fails(result, "tokenizer.json has the wrong checksum");
}

#[test]
fn damage_of_the_same_length_is_found_after_a_check_has_passed() -> Result<()> {
    let (_folder, models) = empty_folder();
    install_stand_in(&models, Model::Judge);
    models.ensure_ready(Model::Judge)?;

    let weights = models.prepared_dir(Model::Judge).join(WEIGHTS);
    fs::write(weights, WEIGHTS.to_uppercase())?;

    assert_fails(models.ensure_ready(Model::Judge), "has the wrong checksum");
    Ok(())
}

#[test]
fn a_file_is_found_by_its_content_and_not_by_its_name() -> Result<()> {
    let folder = TempDir::new()?;
    let file = BaseFile {
        name: TOKENIZER.to_owned(),
        bytes: 5,
        sha256: files::sha256(b"right".as_slice())?,
    };
    assert_fails(fetch::find_in(folder.path(), &file), "has no such file");

    fs::write(folder.path().join(TOKENIZER), "wrong")?;
    assert_fails(fetch::find_in(folder.path(), &file), "has no valid copy");

    let renamed = folder.path().join("unnamed-blob");
    fs::write(&renamed, "right")?;
    assert_eq!(fetch::find_in(folder.path(), &file)?, renamed);
    Ok(())
}

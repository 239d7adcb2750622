//! What the engine does when a GPU fails. candle's CPU device stands in for the GPU.

use oncue_base::environment::GlobalFlags;
use oncue_base::settings::DeviceChoice;
use oncue_conversation::moment::Moment;
use oncue_inference::{Backend, Placement, testing};
use oncue_notes::note::Note;
use oncue_notes::project::Location;
use oncue_pipeline::VerdictRequest;
use tempfile::TempDir;

use super::*;
use crate::protocol::Status;

const CAUSE: &str = "it fell off the bus";

struct Fixture {
    engine: Engine,
    gpu: Backend,
    _home: TempDir,
}

impl Fixture {
    /// Makes an engine that has loaded its models on the stand-in, and has indexed one note.
    fn new(choice: DeviceChoice, settings_file: &str) -> Result<Self> {
        let home = TempDir::new()?;
        let flags = GlobalFlags {
            offline: true,
            device: Some(choice),
        };
        let mut environment = Environment::resolve(flags)?.with_home(home.path());
        environment.paths.models = testing::models().root().to_owned();
        std::fs::write(environment.paths.config(), settings_file)?;

        let gpu = Backend::candle_on_cpu();
        let mut engine = Engine::new(&environment, environment.settings()?, Arc::default());
        let placement = Placement::new(choice, gpu.clone());
        engine
            .loader
            .set_device(choice, Ok(placement), &mut engine.log);
        engine.work();

        let mut fixture = Self {
            engine,
            gpu,
            _home: home,
        };
        fixture.put_note("commit", "about to commit");
        fixture.engine.work();
        Ok(fixture)
    }

    fn put_note(&mut self, id: &str, when: &str) {
        self.engine.router.as_mut().unwrap().put_note(Note {
            id: id.to_owned(),
            content: format!("Take care with the {id}."),
            when: when.to_owned(),
            ..Note::default()
        });
    }

    fn break_gpu(&self) {
        if let Backend::Candle(device) = &self.gpu {
            device.fail(CAUSE);
        }
    }

    /// Judges a prompt with no look at the device beforehand, as if that failed during the pass.
    fn hints_at(&mut self, prompt: &str) -> Vec<String> {
        let moment = Moment::of_prompt(prompt, "").unwrap();
        let request = VerdictRequest {
            query: Some(Query::new(
                moment,
                Location::default(),
                &Settings::default(),
            )),
            ..VerdictRequest::default()
        };
        self.engine.shared.lock().queue.submit(request, None);

        let mut job = self.engine.shared.lock().take_job().unwrap();
        let hints = self.engine.judge(&mut job);
        hints.iter().map(|hint| hint.note.id.clone()).collect()
    }

    fn status(&self) -> Status {
        self.engine.shared.lock().status.clone()
    }
}

#[test]
fn auto_answers_on_the_cpu_the_event_at_which_the_gpu_fails() -> Result<()> {
    let mut fixture = Fixture::new(DeviceChoice::Auto, "")?;
    assert_eq!(fixture.status().kernel, fixture.gpu.kernel_name());

    fixture.break_gpu();
    assert_eq!(fixture.hints_at("commit these changes"), ["commit"]);

    let status = fixture.status();
    assert_eq!(status.kernel, Backend::cpu().kernel_name());
    assert!(status.device_reason.unwrap().ends_with(CAUSE));
    assert_eq!(status.failure, None);
    assert_eq!(status.judge_off, None);
    Ok(())
}

#[test]
fn auto_loses_no_note_if_the_gpu_fails_while_it_indexes() -> Result<()> {
    let mut fixture = Fixture::new(DeviceChoice::Auto, "judge = false")?;
    fixture.put_note("release", "releasing to production");

    fixture.break_gpu();
    fixture.engine.index_some_notes()?;

    let router = fixture.engine.router.as_ref().unwrap();
    assert_eq!(router.indexed(), 2);
    assert_eq!(router.backlog(), 0);
    Ok(())
}

#[test]
fn auto_notices_a_failure_between_two_events() -> Result<()> {
    let mut fixture = Fixture::new(DeviceChoice::Auto, "judge = false")?;

    fixture.break_gpu();
    fixture.engine.work();

    assert_eq!(fixture.status().kernel, Backend::cpu().kernel_name());
    assert_eq!(fixture.status().indexed, 1);
    Ok(())
}

#[test]
fn the_failure_of_a_named_device_is_reported_until_a_restart() -> Result<()> {
    let mut fixture = Fixture::new(DeviceChoice::Cuda, "judge = false")?;

    fixture.break_gpu();
    assert!(fixture.hints_at("commit these changes").is_empty());
    assert!(fixture.status().failure.unwrap().contains(CAUSE));

    fixture.engine.work();
    assert!(fixture.status().failure.unwrap().contains(CAUSE));
    assert_eq!(fixture.status().device, None);
    Ok(())
}

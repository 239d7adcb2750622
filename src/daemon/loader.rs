//! Keeps the router's device and models as the settings want them, as far as the files allow.

use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Judge};
use oncue_router::Router;

use crate::JUDGE_SWITCHED_OFF;
use crate::engine::{Log, catch_panic};
use crate::protocol::{LargeJudgeStatus, Status};
use crate::shared_state::SharedState;

pub struct Loader {
    paths: Paths,
    models: Models,
    /// The device that the settings last asked for, and what came of opening it.
    device: Option<(DeviceChoice, Result<OpenDevice>)>,
    failures: Vec<LoadFailure>,
    shared: Arc<SharedState>,
    /// The large judge loads on a thread of its own, and arrives here.
    large_judge: Option<mpsc::Receiver<Result<Judge, LoadFailure>>>,
}

struct OpenDevice {
    backend: Backend,
    /// Why `auto` fell back to the CPU.
    fallback_reason: Option<String>,
}

/// A model that did not load is tried again only once its files have changed.
struct LoadFailure {
    model: Model,
    error: anyhow::Error,
    file_times: Vec<Option<SystemTime>>,
}

impl Loader {
    pub fn new(paths: &Paths, shared: Arc<SharedState>) -> Self {
        Self {
            paths: paths.clone(),
            models: Models::at(paths.models.clone()),
            device: None,
            failures: Vec::new(),
            shared,
            large_judge: None,
        }
    }

    /// Loads and unloads models. Returns true if the router is a new one, which has no notes yet.
    pub fn update(
        &mut self,
        router: &mut Option<Router>,
        settings: &Settings,
        log: &mut Log,
    ) -> bool {
        if self
            .device
            .as_ref()
            .is_none_or(|(choice, _)| *choice != settings.device)
        {
            *router = None;
            self.open_device(settings.device, log);
        }
        let Some((_, Ok(device))) = &self.device else {
            return false;
        };
        let backend = device.backend.clone();

        let is_new = router.is_none();
        if is_new {
            let cache = self.paths.vectors();
            *router = self.load(Model::Embedder, log, |models| {
                Router::without_judge(models, &backend, Some(&cache))
            });
        }
        let Some(router) = router else { return false };

        if !settings.judge {
            router.set_judge(None);
        } else if router.judge().is_none() {
            router.set_judge(self.load(Model::Judge, log, |models| {
                oncue_inference::load_judge(models, Model::Judge, &backend)
            }));
        }

        if settings.large_judge && router.judge().is_some() {
            self.update_large_judge(router, backend, log);
        } else {
            router.set_large_judge(None);
            self.large_judge = None;
        }
        is_new
    }

    /// Starts to load the large judge if its files are there, and gives it to the router once it
    /// has loaded. Events are routed in the meantime.
    fn update_large_judge(&mut self, router: &mut Router, backend: Backend, log: &mut Log) {
        if let Some(receiver) = &self.large_judge {
            if let Ok(loaded) = receiver.try_recv() {
                self.large_judge = None;
                router.set_large_judge(self.unless_failed(loaded, log));
            }
            return;
        }
        let model = Model::LargeJudge;
        if router.has_large_judge()
            || !self.models.is_present(model)
            || !self.is_worth_trying(model)
        {
            return;
        }

        let (sender, receiver) = mpsc::channel();
        self.large_judge = Some(receiver);
        let (models, shared) = (self.models.clone(), self.shared.clone());
        std::thread::spawn(move || {
            let loaded = try_to_load(&models, model, |models| {
                let mut judge = oncue_inference::in_background(|| {
                    oncue_inference::load_judge(models, model, &backend)
                })?;
                let shared = shared.clone();
                judge.interrupt_when(move || shared.lock().should_interrupt());
                Ok(judge)
            });
            sender.send(loaded).ok();
            // This wakes the engine.
            shared.update(|state| state.rescans_asked += 1);
        });
    }

    /// Fills in what the status says of the device and the models.
    pub fn describe(&self, router: Option<&Router>, settings: &Settings, status: &mut Status) {
        status.failure = self.failure_of(Model::Embedder);
        status.judge_off = if settings.judge {
            self.failure_of(Model::Judge)
        } else {
            Some(JUDGE_SWITCHED_OFF.to_owned())
        };
        status.large_judge = if router.is_some_and(Router::has_large_judge) {
            LargeJudgeStatus::Ready
        } else if !self.models.is_present(Model::LargeJudge) {
            LargeJudgeStatus::Absent
        } else if !settings.large_judge || router.and_then(Router::judge).is_none() {
            LargeJudgeStatus::Off
        } else {
            self.failure_of(Model::LargeJudge)
                .map_or(LargeJudgeStatus::Loading, LargeJudgeStatus::Failed)
        };
        match &self.device {
            Some((_, Ok(device))) => {
                status.device = Some(device.backend.kind());
                status.kernel = device.backend.kernel_name();
                status.device_reason.clone_from(&device.fallback_reason);
            }
            Some((_, Err(error))) => {
                status.device = None;
                status.failure = Some(format!("{error:#}"));
            }
            None => {}
        }
    }

    fn open_device(&mut self, choice: DeviceChoice, log: &mut Log) {
        let opened = Backend::open(choice).inspect_err(|error| log.write(error));
        let opened = opened.map(|(backend, fallback_reason)| OpenDevice {
            backend,
            fallback_reason,
        });
        self.device = Some((choice, opened));
        self.failures.clear();
        self.large_judge = None;
    }

    fn load<T>(
        &mut self,
        model: Model,
        log: &mut Log,
        load: impl FnOnce(&Models) -> Result<T>,
    ) -> Option<T> {
        if !self.is_worth_trying(model) {
            return None;
        }
        self.unless_failed(try_to_load(&self.models, model, load), log)
    }

    /// Forgets the model's failure if its files have changed since.
    fn is_worth_trying(&mut self, model: Model) -> bool {
        let file_times = self.models.changes(model);
        self.failures
            .retain(|failure| failure.model != model || failure.file_times == file_times);
        self.failure_of(model).is_none()
    }

    fn unless_failed<T>(&mut self, loaded: Result<T, LoadFailure>, log: &mut Log) -> Option<T> {
        let remember = |failure: LoadFailure| {
            log.write(&failure.error);
            self.failures.push(failure);
        };
        loaded.map_err(remember).ok()
    }

    fn failure_of(&self, model: Model) -> Option<String> {
        let failure = self.failures.iter().find(|failure| failure.model == model);
        failure.map(|failure| format!("{:#}", failure.error))
    }
}

fn try_to_load<T>(
    models: &Models,
    model: Model,
    load: impl FnOnce(&Models) -> Result<T>,
) -> Result<T, LoadFailure> {
    let file_times = models.changes(model);
    catch_panic(|| load(models)).map_err(|error| LoadFailure {
        model,
        error,
        file_times,
    })
}

//! Keeps the router's device and models as the settings want them, as far as the files allow.

use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_inference::models::{Model, Models};
use oncue_inference::{Backend, Judge, Placement};
use oncue_router::Router;

use crate::JUDGE_SWITCHED_OFF;
use crate::engine::{Log, catch_panic};
use crate::protocol::{LargeJudgeStatus, Status};
use crate::shared_state::SharedState;

pub struct Loader {
    models: Models,
    /// The device that the settings last asked for, and what came of opening it.
    device: Option<(DeviceChoice, Result<Placement>)>,
    failures: Vec<LoadFailure>,
    shared: Arc<SharedState>,
    /// The large judge loads on a thread of its own, and arrives here.
    large_judge: Option<mpsc::Receiver<Result<Judge, LoadFailure>>>,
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
            let placement = catch_panic(|| Placement::choose(&self.models, settings));
            self.set_device(settings.device, placement, log);
        }

        let was_missing = router.is_none();
        self.load_missing(router, settings, log);
        if self.leave_failed_gpu(router, settings, log) {
            // The GPU may have failed while the embedder was loading.
            self.load_missing(router, settings, log);
        }
        was_missing && router.is_some()
    }

    /// Acts on the failure of a GPU, and returns false if there is none. Under `auto` the router
    /// keeps its notes, and gets its models on the CPU. A named device leaves no router.
    pub fn leave_failed_gpu(
        &mut self,
        router: &mut Option<Router>,
        settings: &Settings,
        log: &mut Log,
    ) -> bool {
        let Some((choice, Ok(placement))) = &mut self.device else {
            return false;
        };
        match placement.leave_failed_gpu() {
            Ok(false) => return false,
            Ok(true) => {
                let reason = placement.fallback_reason().unwrap_or_default();
                log.write(&anyhow!("the models move to the CPU, since {reason}"));
                self.reload_on_cpu(router, settings, log);
            }
            Err(error) => {
                let choice = *choice;
                // Only a new process can use CUDA again.
                let error = anyhow!("{error:#}: run `oncue daemon stop` to try it again");
                self.set_device(choice, Err(error), log);
                *router = None;
            }
        }
        true
    }

    pub fn set_device(
        &mut self,
        choice: DeviceChoice,
        placement: Result<Placement>,
        log: &mut Log,
    ) {
        if let Err(error) = &placement {
            log.write(error);
        }
        self.device = Some((choice, placement));
        self.forget_loads();
    }

    fn reload_on_cpu(&mut self, router: &mut Option<Router>, settings: &Settings, log: &mut Log) {
        self.forget_loads();
        let Some(mut moved) = router.take() else {
            return;
        };
        let load_embedder =
            |models: &Models| oncue_inference::load_embedder(models, &Backend::cpu());
        let Some(embedder) = self.load(Model::Embedder, log, load_embedder) else {
            return;
        };

        moved.set_embedder(embedder);
        moved.set_judge(None);
        moved.set_large_judge(None);
        *router = Some(moved);
        self.load_missing(router, settings, log);
    }

    /// Forgets the loads that have failed or are under way, since they were for another device.
    fn forget_loads(&mut self) {
        self.failures.clear();
        self.large_judge = None;
    }

    fn load_missing(&mut self, router: &mut Option<Router>, settings: &Settings, log: &mut Log) {
        let Some((_, Ok(placement))) = &self.device else {
            return;
        };
        let backend = placement.backend().clone();

        if router.is_none() {
            *router = self.load(Model::Embedder, log, |models| {
                Router::without_judge(models, &backend, None)
            });
        }
        let Some(router) = router else { return };

        if !settings.judge {
            router.set_judge(None);
        } else if router.judge().is_none() {
            router.set_judge(self.load_small_judge(log));
        }

        if settings.large_judge && router.judge().is_some() {
            self.update_large_judge(router, backend, log);
        } else {
            router.set_large_judge(None);
            self.large_judge = None;
        }
    }

    fn load_small_judge(&mut self, log: &mut Log) -> Option<Judge> {
        if !self.is_worth_trying(Model::Judge) {
            return None;
        }
        let placement = self.device.as_mut()?.1.as_mut().ok()?;
        let loaded = try_to_load(&self.models, Model::Judge, |models| {
            placement.load_judge(models)
        });
        self.unless_failed(loaded, log)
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
            Some((_, Ok(placement))) => {
                status.device = Some(placement.backend().kind());
                status.kernel = placement.backend().kernel_name();
                status.device_reason = placement.fallback_reason().map(str::to_owned);
            }
            Some((_, Err(error))) => {
                status.device = None;
                status.failure = Some(format!("{error:#}"));
            }
            None => {}
        }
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

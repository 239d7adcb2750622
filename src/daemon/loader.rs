//! Keeps the router's device and models as the settings want them, as far as the files allow.

use std::time::SystemTime;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_base::settings::{DeviceChoice, Settings};
use oncue_inference::Backend;
use oncue_inference::models::{Model, Models};
use oncue_router::Router;

use crate::JUDGE_SWITCHED_OFF;
use crate::engine::{Log, catch_panic};
use crate::protocol::Status;

pub struct Loader {
    paths: Paths,
    models: Models,
    /// The device that the settings last asked for, and what came of opening it.
    device: Option<(DeviceChoice, Result<OpenDevice>)>,
    failures: Vec<LoadFailure>,
}

struct OpenDevice {
    backend: Backend,
    /// Why `auto` fell back to the CPU.
    fallback_reason: Option<String>,
}

/// A model that did not load is tried again only once its files have changed.
struct LoadFailure {
    model: Model,
    reason: String,
    file_times: Vec<Option<SystemTime>>,
}

impl Loader {
    pub fn new(paths: &Paths) -> Self {
        Self {
            paths: paths.clone(),
            models: Models::at(paths.models.clone()),
            device: None,
            failures: Vec::new(),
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
        is_new
    }

    /// Fills in what the status says of the device and the models.
    pub fn describe(&self, settings: &Settings, status: &mut Status) {
        status.failure = self.failure_of(Model::Embedder);
        status.judge_off = if settings.judge {
            self.failure_of(Model::Judge)
        } else {
            Some(JUDGE_SWITCHED_OFF.to_owned())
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
    }

    fn load<T>(
        &mut self,
        model: Model,
        log: &mut Log,
        load: impl FnOnce(&Models) -> Result<T>,
    ) -> Option<T> {
        let file_times = self.models.changes(model);
        if self
            .failures
            .iter()
            .any(|failure| failure.model == model && failure.file_times == file_times)
        {
            return None;
        }
        self.failures.retain(|failure| failure.model != model);

        match catch_panic(|| load(&self.models)) {
            Ok(loaded) => Some(loaded),
            Err(error) => {
                log.write(&error);
                self.failures.push(LoadFailure {
                    model,
                    reason: format!("{error:#}"),
                    file_times,
                });
                None
            }
        }
    }

    fn failure_of(&self, model: Model) -> Option<String> {
        let failure = self.failures.iter().find(|failure| failure.model == model);
        failure.map(|failure| failure.reason.clone())
    }
}

//! Decides where the models run: on a GPU that is right and fast, and otherwise on the CPU.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oncue_base::settings::{DeviceChoice, Settings};

use super::trial;
use crate::models::{Model, Models};
use crate::{Backend, Embedder, Judge, load_embedder, load_judge};

/// Each device gets this many turns, and its fastest counts.
const TIMED_ROUNDS: usize = 3;

/// Where the models run, and why.
pub struct Placement {
    choice: DeviceChoice,
    backend: Backend,
    fallback_reason: Option<String>,
    /// The judge that was loaded to make the choice is kept for its first use.
    judge: Option<Judge>,
}

/// The models that every event needs, on one device.
struct Contender {
    embedder: Embedder,
    judge: Option<Judge>,
    best_time: Duration,
}

impl Placement {
    /// A GPU must pass its trial, and under `auto` be faster than the CPU too. Where no GPU opens,
    /// no model is loaded here.
    pub fn choose(models: &Models, settings: &Settings) -> Result<Self> {
        let (backend, fallback_reason) = Backend::open(settings.device)?;
        let mut placement = Self::new(settings.device, backend);
        placement.fallback_reason = fallback_reason;

        if matches!(placement.backend, Backend::Candle(_)) {
            // An error that is not the GPU's lies in a model's files, and comes again at its load.
            placement.try_gpu(models, settings).ok();
            placement.leave_failed_gpu()?;
        }
        Ok(placement)
    }

    /// Takes the backend as it is.
    pub fn new(choice: DeviceChoice, backend: Backend) -> Self {
        Self {
            choice,
            backend,
            fallback_reason: None,
            judge: None,
        }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Returns why `auto` is on the CPU.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.fallback_reason.as_deref()
    }

    /// Loads the small judge.
    pub fn load_judge(&mut self, models: &Models) -> Result<Judge> {
        match self.judge.take() {
            Some(judge) => Ok(judge),
            None => load_judge(models, Model::Judge, &self.backend),
        }
    }

    /// Moves to the CPU if the GPU has failed, and returns true if it did: the models must then be
    /// loaded again. A device that was asked for by name is not replaced, and its failure is the
    /// error.
    pub fn leave_failed_gpu(&mut self) -> Result<bool> {
        let Some(failure) = self.backend.failure() else {
            return Ok(false);
        };
        if self.choice != DeviceChoice::Auto {
            bail!("{failure}");
        }
        self.move_to_cpu(failure.to_owned());
        Ok(true)
    }

    fn try_gpu(&mut self, models: &Models, settings: &Settings) -> Result<()> {
        let mut gpu = Contender::load(models, settings, &self.backend)?;
        if self.choice != DeviceChoice::Auto {
            self.judge = gpu.judge;
            return Ok(());
        }

        let mut cpu = Contender::load(models, settings, &Backend::cpu())?;
        for _ in 0..TIMED_ROUNDS {
            gpu.take_turn()?;
            cpu.take_turn()?;
        }

        match reason_to_prefer_cpu(self.backend.kind(), gpu.best_time, cpu.best_time) {
            Some(reason) => {
                self.move_to_cpu(reason);
                self.judge = cpu.judge;
            }
            None => self.judge = gpu.judge,
        }
        Ok(())
    }

    fn move_to_cpu(&mut self, reason: String) {
        *self = Self::new(self.choice, Backend::cpu());
        self.fallback_reason = Some(reason);
    }
}

impl Contender {
    fn load(models: &Models, settings: &Settings, backend: &Backend) -> Result<Self> {
        let load_small_judge = || load_judge(models, Model::Judge, backend);
        Ok(Self {
            embedder: load_embedder(models, backend)?,
            judge: settings.judge.then(load_small_judge).transpose()?,
            best_time: Duration::MAX,
        })
    }

    fn take_turn(&mut self) -> Result<()> {
        let started = Instant::now();
        trial::embed_example(&self.embedder)?;
        if let Some(judge) = &mut self.judge {
            trial::judge_example_uncached(judge)?;
        }
        self.best_time = self.best_time.min(started.elapsed());
        Ok(())
    }
}

fn reason_to_prefer_cpu(gpu: DeviceChoice, on_gpu: Duration, on_cpu: Duration) -> Option<String> {
    let describe = || {
        format!(
            "the CPU is faster: an example took it {on_cpu:.1?}, and the {gpu} device {on_gpu:.1?}"
        )
    };
    (on_cpu <= on_gpu).then(describe)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_failed_device(choice: DeviceChoice) -> Placement {
        let backend = Backend::candle_on_cpu();
        if let Backend::Candle(device) = &backend {
            device.fail("it fell off the bus");
        }
        Placement::new(choice, backend)
    }

    #[test]
    fn auto_leaves_a_failed_gpu_once_and_says_why() -> Result<()> {
        let mut placement = with_failed_device(DeviceChoice::Auto);

        assert!(placement.leave_failed_gpu()?);
        assert!(matches!(placement.backend(), Backend::Int8(_)));
        assert!(placement.fallback_reason().unwrap().ends_with("the bus"));
        assert!(!placement.leave_failed_gpu()?);
        Ok(())
    }

    #[test]
    fn the_failure_of_a_named_gpu_is_an_error() {
        let error = with_failed_device(DeviceChoice::Cuda).leave_failed_gpu();
        assert!(error.unwrap_err().to_string().ends_with("the bus"));
    }

    #[test]
    fn the_faster_device_is_preferred() {
        let reason = |on_gpu, on_cpu| {
            let [on_gpu, on_cpu] = [on_gpu, on_cpu].map(Duration::from_millis);
            reason_to_prefer_cpu(DeviceChoice::Metal, on_gpu, on_cpu)
        };
        assert_eq!(reason(13, 29), None);
        assert_eq!(
            reason(40, 29).unwrap(),
            "the CPU is faster: an example took it 29.0ms, and the metal device 40.0ms"
        );
    }

    #[test]
    fn with_models_auto_keeps_the_judge_of_the_device_that_it_chose() -> Result<()> {
        let mut placement = Placement::new(DeviceChoice::Auto, Backend::candle_on_cpu());
        placement.try_gpu(crate::testing::models(), &Settings::default())?;

        let is_on_cpu = matches!(placement.backend(), Backend::Int8(_));
        assert_eq!(placement.fallback_reason().is_some(), is_on_cpu);
        assert!(placement.judge.is_some());
        Ok(())
    }
}

//! Killing commands at seeded points.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Run, stdout_of};

/// Kills each command at some point of the time that the last whole one took.
pub struct Killer {
    random: Rng,
    usual_time: Duration,
    pub killed: usize,
}

impl Killer {
    pub fn new(seed: u64, mut sample: Command) -> Self {
        let started = Instant::now();
        sample.succeeds();
        Self {
            random: Rng::with_seed(seed),
            usual_time: started.elapsed(),
            killed: 0,
        }
    }

    /// Returns what the command had printed.
    pub fn run(&mut self, mut command: Command) -> String {
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        let lifetime = self.usual_time.mul_f32(self.random.f32());
        while started.elapsed() < lifetime && child.try_wait().unwrap().is_none() {
            sleep(Duration::from_micros(100));
        }
        child.kill().unwrap();

        let output = child.wait_with_output().unwrap();
        if output.status.success() {
            self.usual_time = started.elapsed();
        } else {
            self.killed += 1;
            // The kills must reach a command's end too, even if the machine has slowed down.
            self.usual_time = self.usual_time.mul_f32(1.1);
        }
        stdout_of(&output)
    }
}

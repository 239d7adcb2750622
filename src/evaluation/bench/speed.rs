//! Times one whole pass of a judge, with nothing cached.

use std::time::{Duration, Instant};

use anyhow::Result;
use oncue_inference::Judge;

use super::report::{Speeds, Spread};

/// The timed pass has 256 tokens, and is shaped like a real event: a moment and six conditions.
pub const TOKENS: usize = PREFIX_TOKENS + CONDITIONS * CONDITION_TOKENS;
const PREFIX_TOKENS: usize = 196;
const CONDITIONS: usize = 6;
const CONDITION_TOKENS: usize = 10;

pub const MIN_PASSES: usize = 3;
pub const MAX_PASSES: usize = 7;
/// A judge that has taken this long gets no more than the fewest passes.
const TIME_FOR_EACH_JUDGE: Duration = Duration::from_secs(2);

/// A judge that is to be timed, and the name of the kernel that it runs on.
pub struct Contender {
    pub kernel: String,
    pub judge: Judge,
}

/// The judges take turns, so that a busy spell slows them alike.
pub fn tokens_per_second(mut contenders: Vec<Contender>) -> Result<Speeds> {
    let (prefix, conditions) = random_pass();
    // The first pass only warms up.
    for contender in &mut contenders {
        contender.judge.judge_tokens(&prefix, &conditions)?;
    }

    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..MAX_PASSES {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            if is_enough(times) {
                continue;
            }
            let started = Instant::now();
            contender.judge.judge_tokens(&prefix, &conditions)?;
            times.push(started.elapsed());
        }
    }

    let mut speeds = Speeds::new();
    for (contender, times) in contenders.into_iter().zip(times) {
        let speed = 1000.0 * TOKENS as f64 / Spread::of(times).median_ms;
        speeds.insert(contender.kernel, (speed.round() as u64).into());
    }
    Ok(speeds)
}

/// Random tokens for the timed pass: its prefix, and its conditions.
pub fn random_pass() -> (Vec<u32>, Vec<Vec<u32>>) {
    let mut random = fastrand::Rng::with_seed(0);
    let mut tokens =
        |count: usize| -> Vec<u32> { (0..count).map(|_| random.u32(100..40_000)).collect() };
    (
        tokens(PREFIX_TOKENS),
        (0..CONDITIONS).map(|_| tokens(CONDITION_TOKENS)).collect(),
    )
}

fn is_enough(times: &[Duration]) -> bool {
    times.len() >= MIN_PASSES && times.iter().sum::<Duration>() >= TIME_FOR_EACH_JUDGE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_judge_gets_the_fewest_passes() {
        assert!(!is_enough(&[TIME_FOR_EACH_JUDGE; MIN_PASSES - 1]));
        assert!(is_enough(&[TIME_FOR_EACH_JUDGE; MIN_PASSES]));
        assert!(!is_enough(&[Duration::from_millis(1); MIN_PASSES]));
    }
}

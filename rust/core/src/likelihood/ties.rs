//! What one event time contributes, under either tie rule: equations (2) and (3).

use crate::linalg::ln;

/// Sums over the steps `l` of a group, with `f = l / steps`, `t = S0 / (S0 - f E0)` and `m` the
/// event weight per step. Being relative to `S0`, they neither overflow nor underflow.
#[derive(Clone, Copy, Default, Debug)]
pub struct GroupTerms {
    /// `1 / S0`.
    pub per_risk: f64,
    /// `sum(m t)` and `sum(m t f)`.
    pub first: [f64; 2],
    /// `sum(m t^2)`, `sum(m t^2 f)` and `sum(m t^2 f^2)`.
    pub second: [f64; 3],
}

impl GroupTerms {
    /// The terms and `sum(m ln(D / S0))`, given the risk of the whole set and of its events.
    #[inline(always)]
    pub(super) fn new(weight: f64, steps: u32, total: f64, of_events: f64) -> (Self, f64) {
        if steps == 0 {
            return (Self::default(), 0.0);
        }
        let per_risk = total.recip();
        if steps == 1 {
            return (Self { per_risk, first: [weight, 0.0], second: [weight, 0.0, 0.0] }, 0.0);
        }
        let share = (of_events * per_risk).clamp(0.0, 1.0);
        // With fewer steps, most of a vector's lanes would be idle.
        let sums = if steps < 12 { efron::<1>(steps, share) } else { efron::<8>(steps, share) };
        let [t, tf, tt, ttf, ttff, logs] = sums.map(|sum| sum * (weight / f64::from(steps)));
        (Self { per_risk, first: [t, tf], second: [tt, ttf, ttff] }, logs)
    }

    /// The mean of a column over the risk set, averaged over the steps, from its sums over the
    /// survivors and over the whole set.
    #[inline]
    pub fn mean(&self, weight: f64, [survivors, total]: [f64; 2]) -> f64 {
        (self.first[0] * total - self.first[1] * (total - survivors)) * self.per_risk / weight
    }

    pub(super) fn scaled(&self, factor: f64) -> Self {
        let (first, second) = (self.first.map(|x| x * factor), self.second.map(|x| x * factor));
        Self { per_risk: self.per_risk, first, second }
    }
}

#[inline(always)]
fn efron<const LANES: usize>(steps: u32, share: f64) -> [f64; 6] {
    let mut sums = [[0.0; LANES]; 6];
    let (count, spacing) = (f64::from(steps), f64::from(steps).recip());
    let mut step: [f64; LANES] = std::array::from_fn(|k| k as f64);
    let mut rounds = (steps as usize).div_ceil(LANES);
    while rounds > 0 {
        // One logarithm serves a product of 32 factors, each at least 2^-30.
        let mut product = [1.0; LANES];
        for _ in 0..rounds.min(32) {
            for k in 0..LANES {
                let live = if step[k] < count { 1.0 } else { 0.0 };
                let f = live * step[k] * spacing;
                let remaining = 1.0 - f * share;
                let t = live / remaining;
                product[k] *= remaining;
                sums[0][k] += t;
                sums[1][k] += t * f;
                sums[2][k] += t * t;
                sums[3][k] += t * (t * f);
                sums[4][k] += (t * f) * (t * f);
                step[k] += LANES as f64;
            }
        }
        for k in 0..LANES {
            sums[5][k] += ln(product[k]);
        }
        rounds = rounds.saturating_sub(32);
    }
    sums.map(|lanes| lanes.iter().sum())
}

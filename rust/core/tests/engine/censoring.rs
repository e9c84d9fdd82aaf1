//! The AUC and the Brier score with censoring weights by group, against a quadratic twin.

use riskset_core::Result;
use riskset_core::data::{Response, RiskSets};
use riskset_core::metrics::{Censoring, Roc, brier};
use riskset_core::runtime::Monitor;

/// Each group is censored at its own rate, and has its own level of risk.
struct Study {
    stop: Vec<f64>,
    event: Vec<bool>,
    group: Vec<u32>,
    risk: Vec<f64>,
    weights: Vec<f64>,
}

/// By group and time, the chance of being uncensored after it or, if asked, just before it.
type Uncensored<'a> = &'a dyn Fn(u32, f64, bool) -> f64;

impl Study {
    /// Times are multiples of `grain`.
    fn draw(seed: u64, n: usize, n_groups: u32, grain: f64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let group: Vec<u32> = (0..n).map(|_| rng.u32(..n_groups)).collect();
        let risk: Vec<f64> = group.iter().map(|&g| f64::from(g + rng.u32(..8)) / 4.0).collect();
        let follow = |i: usize| {
            let death = -rng.f64().ln() / risk[i].exp() * 10.0;
            let loss = -rng.f64().ln() / f64::from(1 + 2 * group[i]) * 15.0;
            ((death.min(loss) / grain).ceil() * grain, death <= loss)
        };
        let (stop, event) = (0..n).map(follow).unzip();
        let weights = (0..n).map(|_| f64::from(rng.u8(1..4)) / 2.0).collect();
        Self { stop, event, group, risk, weights }
    }

    fn with<T>(&self, groups: Option<&[u32]>, job: impl Fn(&Censoring) -> Result<T>) -> Result<T> {
        let response = Response { start: None, stop: &self.stop, event: &self.event, strata: None };
        let index = RiskSets::new(response)?;
        job(&Censoring::new(&index, &index.sorted(&self.weights), groups)?)
    }

    /// The share of group `g` that is censored at each time up to `t`.
    fn hazards(&self, weights: &[f64], g: u32, t: f64, just_before: bool) -> Vec<f64> {
        let own = || (0..weights.len()).filter(|&i| self.group[i] == g);
        let mut times: Vec<f64> = own().filter(|&i| !self.event[i]).map(|i| self.stop[i]).collect();
        times.retain(|&u| u < t || (u == t && !just_before));
        times.sort_by(f64::total_cmp);
        times.dedup();
        let hazard = |u: f64| {
            let censored = own().filter(|&i| self.stop[i] == u && !self.event[i]);
            let censored: f64 = censored.map(|i| weights[i]).sum();
            let later: f64 = own().filter(|&i| self.stop[i] > u).map(|i| weights[i]).sum();
            censored / (censored + later)
        };
        times.into_iter().map(hazard).collect()
    }

    fn kaplan_meier(&self, weights: &[f64], g: u32, t: f64, just_before: bool) -> f64 {
        self.hazards(weights, g, t, just_before).iter().map(|hazard| 1.0 - hazard).product()
    }

    /// By row: its weight as a case and as a control.
    fn roles(&self, weights: &[f64], t: f64, inclusive: bool, stays: Uncensored) -> Vec<[f64; 2]> {
        let role = |i: usize| {
            let (g, stop) = (self.group[i], self.stop[i]);
            let is_case = self.event[i] && (stop < t || (inclusive && stop == t));
            let as_case = if is_case { weights[i] / stays(g, stop, true) } else { 0.0 };
            // Zero over zero where the group's follow-up has ended in censoring.
            [as_case, f64::from(stop > t) * weights[i] / stays(g, t, false)]
        };
        (0..weights.len()).map(role).collect()
    }

    fn auc(&self, roles: &[[f64; 2]]) -> f64 {
        let (mut ordered, mut all) = (0.0, 0.0);
        for (case, a) in roles.iter().zip(&self.risk) {
            for (control, b) in roles.iter().zip(&self.risk) {
                ordered += case[0] * control[1] * (f64::from(a > b) + f64::from(a == b) / 2.0);
                all += case[0] * control[1];
            }
        }
        ordered / all
    }

    fn brier(&self, t: f64, survival: impl Fn(usize) -> f64) -> f64 {
        let error = |i: usize| {
            let is_dead = self.event[i] && self.stop[i] <= t;
            let until = if is_dead { self.stop[i] } else { t };
            let stays = self.kaplan_meier(&self.weights, self.group[i], until, true);
            let weight = f64::from(is_dead || self.stop[i] >= t) * self.weights[i] / stays;
            weight * (f64::from(!is_dead) - survival(i)).powi(2)
        };
        (0..self.stop.len()).map(error).sum::<f64>() / self.weights.iter().sum::<f64>()
    }

    fn standard_error(&self, t: f64) -> Result<f64> {
        self.with(Some(&self.group), |censoring| {
            let roc = Roc::new(censoring, &self.risk, true)?;
            Ok(roc.standard_errors(&[t], None, None, &Monitor::default())?[0])
        })
    }
}

fn assert_same(found: f64, expected: f64) {
    let agree = (found - expected).abs() < 1e-12 || (found.is_nan() && expected.is_nan());
    assert!(agree, "{found} is not {expected}");
}

#[test]
fn the_auc_and_its_curve_are_those_of_the_twin() -> Result<()> {
    let (times, mut n_exhausted) = ([0.5, 1.0, 2.0, 2.5, 4.0, 6.0, 9.0, 99.0], 0);
    for seed in 0..60 {
        let (study, inclusive) = (Study::draw(seed, 50, 1 + seed as u32 % 5, 1.0), seed % 2 == 0);
        let (found, curves) = study.with(Some(&study.group), |censoring| {
            let roc = Roc::new(censoring, &study.risk, inclusive)?;
            Ok((roc.auc(&times, &Monitor::default())?, times.map(|t| roc.curve(t))))
        })?;
        let stays = |g, t, just_before| study.kaplan_meier(&study.weights, g, t, just_before);
        for ((t, found), curve) in times.into_iter().zip(found).zip(curves) {
            let roles = study.roles(&study.weights, t, inclusive, &stays);
            assert_same(found, study.auc(&roles));
            let Ok([thresholds, controls, cases]) = curve else {
                assert!([0, 1].iter().any(|&k| !roles.iter().any(|role| role[k] > 0.0)));
                continue;
            };
            if found.is_nan() {
                assert!(controls.iter().chain(&cases).all(|rate| rate.is_nan()));
                n_exhausted += 1;
                continue;
            }
            let above = |k: usize, bar: f64| -> f64 {
                roles.iter().zip(&study.risk).filter(|row| *row.1 >= bar).map(|row| row.0[k]).sum()
            };
            for (at, bar) in thresholds.into_iter().enumerate() {
                assert_same(cases[at], above(0, bar) / above(0, 0.0));
                assert_same(controls[at], above(1, bar) / above(1, 0.0));
            }
        }
    }
    assert!(n_exhausted > 10);
    Ok(())
}

#[test]
fn the_brier_score_is_that_of_the_twin() -> Result<()> {
    let times = [0.5, 1.0, 2.0, 2.5, 4.0, 6.0, 9.0, 99.0];
    let baselines = times.map(|t: f64| (t / 10.0).ln());
    for seed in 0..60 {
        let study = Study::draw(seed, 50, 1 + seed as u32 % 5, 1.0);
        let found = study.with(Some(&study.group), |censoring| {
            brier(censoring, (&study.risk, &[0; 50]), (&times, &baselines), &Monitor::default())
        })?;
        for (t, [model, null]) in times.into_iter().zip(found) {
            assert_same(model, study.brier(t, |i| (-t / 10.0 * study.risk[i].exp()).exp()));
            // Predicting death for everyone scores the share that is alive.
            let alive = study.brier(t, |_| 0.0);
            assert_same(null, study.brier(t, |_| alive));
        }
    }
    Ok(())
}

#[test]
fn the_standard_error_is_the_jackknifes() -> Result<()> {
    let (n, t) = (200, 2.0);
    for seed in 0..3 {
        let study = Study::draw(seed, n, 3, 1e-6);
        let without = |i: usize| {
            let mut weights = study.weights.clone();
            weights[i] = 0.0;
            let stays = |g, t, just_before| study.kaplan_meier(&weights, g, t, just_before);
            study.auc(&study.roles(&weights, t, true, &stays))
        };
        let estimates: Vec<f64> = (0..n).map(without).collect();
        let mean = estimates.iter().sum::<f64>() / n as f64;
        let squares: f64 = estimates.iter().map(|auc| (auc - mean).powi(2)).sum();
        // Deleting a row and differentiating in its weight differ by one part in the cases' number.
        let ratio = study.standard_error(t)? / (squares * (1.0 - 1.0 / n as f64)).sqrt();
        assert!((ratio - 1.0).abs() < 0.03, "{ratio}");
    }
    Ok(())
}

/// Equation (17) is exactly the derivative in each row's weight, if `G` moves as `exp(-hazard)`.
#[test]
fn the_standard_error_is_the_infinitesimal_jackknifes() -> Result<()> {
    let (n, t) = (80, 2.0);
    for seed in 0..6 {
        let study = Study::draw(seed, n, 1 + seed as u32 % 3, 0.5);
        let nudged = |i: usize, by: f64| {
            let mut weights = study.weights.clone();
            weights[i] *= 1.0 + by;
            let stays = |g, t, just_before| {
                let total = |w: &[f64]| study.hazards(w, g, t, just_before).iter().sum::<f64>();
                let change = total(&weights) - total(&study.weights);
                study.kaplan_meier(&study.weights, g, t, just_before) * (-change).exp()
            };
            study.auc(&study.roles(&weights, t, true, &stays))
        };
        let slope = |i: usize| (nudged(i, 1e-4) - nudged(i, -1e-4)) / 2e-4;
        let variance = (0..n).map(|i| slope(i).powi(2)).sum::<f64>() * n as f64 / (n - 1) as f64;
        let ratio = study.standard_error(t)? / variance.sqrt();
        assert!((ratio - 1.0).abs() < 1e-7, "{ratio}");
    }
    Ok(())
}

#[test]
fn codes_may_be_absent_or_skip_a_number_but_must_fit_the_rows() -> Result<()> {
    let study = Study::draw(0, 50, 1, 1.0);
    let auc = |groups: Option<&[u32]>| {
        study.with(groups, |censoring| {
            Ok(Roc::new(censoring, &study.risk, true)?.auc(&[3.0], &Monitor::default())?[0])
        })
    };
    assert_eq!(auc(None)?, auc(Some(&[0; 50]))?);
    assert_same(auc(Some(&[7; 50]))?, auc(None)?);
    assert!(auc(Some(&[0; 49])).is_err() && auc(Some(&[50; 50])).is_err());
    Ok(())
}

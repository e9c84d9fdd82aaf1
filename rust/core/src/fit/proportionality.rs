//! The score and information for adding `x * g(t)` to a model: the test of proportional hazards.

use crate::Result;
use crate::data::Problem;
use crate::error::require;
use crate::likelihood::Information;
use crate::linalg::Mat;

pub struct TimeInteraction {
    pub score: Vec<f64>,
    /// The information summed over event times with weights `1`, `g` and `g^2`.
    pub information: [Mat; 3],
}

impl TimeInteraction {
    /// `g` is given by the caller's row, and read at the events.
    pub fn new(problem: Problem, columns: &[usize], coef: &[f64], g: &[f64]) -> Result<Self> {
        let index = problem.index;
        require(g.len() == index.n_rows(), "each row needs one transformed time")?;
        let at_group = |group| g[index.order[index.events(group).start] as usize];
        let g: Vec<f64> = (0..index.n_groups()).map(at_group).collect();
        require(g.iter().all(|value| value.is_finite()), "transformed times must be finite")?;

        // The information takes square roots of its weights, so `g` is lifted to start at zero.
        let lift = -g.iter().copied().fold(0.0, f64::min);
        let lifted: Vec<f64> = g.iter().map(|value| value + lift).collect();
        let mut scan = problem.scan_at(columns, coef)?;
        let plain = Information::new(&scan, problem.x, columns).matrix;
        let plain_score = problem.x.dots(columns, &scan.residual);

        scan.weight_groups(&lifted);
        let mut linear = Information::new(&scan, problem.x, columns).matrix;
        let mut residual: Vec<f64> = scan.expected.iter().map(|expected| -expected).collect();
        for (group, value) in lifted.iter().enumerate() {
            index.events(group).for_each(|row| residual[row] += value * problem.weights.row[row]);
        }
        let mut score = problem.x.dots(columns, &residual);
        score.iter_mut().zip(plain_score).for_each(|(score, plain)| *score -= lift * plain);

        scan.weight_groups(&lifted);
        let mut square = Information::new(&scan, problem.x, columns).matrix;
        square.add_scaled(-2.0 * lift, &linear);
        square.add_scaled(lift * lift, &plain);
        linear.add_scaled(-lift, &plain);
        Ok(Self { score, information: [plain, linear, square] })
    }
}

//! Codes that count from zero, as those of strata and clusters do.

pub fn n_codes(codes: &[u32]) -> usize {
    codes.iter().max().map_or(0, |&last| last as usize + 1)
}

pub fn totals_by_code(codes: &[u32], values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut totals = vec![0.0; n_codes(codes)];
    codes.iter().zip(values).for_each(|(&code, value)| totals[code as usize] += value);
    totals
}

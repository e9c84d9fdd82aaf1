//! Follow-up as it is given: times that may be missing, and a status in codes.

use crate::Result;
use crate::error::require;

pub struct Events {
    /// NaN for a row with anything missing.
    pub stop: Vec<f64>,
    pub event: Vec<bool>,
    /// The status of an event.
    pub code: u8,
    /// Whether every status is that code, the one below it, or missing.
    pub is_binary: bool,
    /// Whether every row is complete and finite, with its start before its stop.
    pub is_sound: bool,
}

/// Without a `code`, R's rule finds one: 2 if any status is 2, and otherwise 1.
pub fn read_events(
    start: Option<&[f64]>,
    stop: &[f64],
    status: &[f64],
    code: Option<u8>,
) -> Result<Events> {
    let agree = status.len() == stop.len() && start.is_none_or(|start| start.len() == stop.len());
    require(agree, "times and events differ in length")?;
    let any = |test: fn(f64) -> bool| status.iter().fold(false, |any, &value| any | test(value));
    let code = code.unwrap_or_else(|| 1 + u8::from(any(|value| value == 2.0)));
    let high = f64::from(code);
    let is_known = |&value: &f64| (value == high) | (value == high - 1.0) | value.is_nan();
    let blank = |time: f64, other: f64| if other.is_nan() { f64::NAN } else { time };
    let mut stop: Vec<f64> = stop.iter().zip(status).map(|(&time, &s)| blank(time, s)).collect();
    let mut is_sound = stop.iter().fold(true, |all, time| all & time.is_finite());
    for (stop, &start) in stop.iter_mut().zip(start.unwrap_or_default()) {
        is_sound &= start.is_finite() & (start < *stop);
        *stop = blank(*stop, start);
    }
    let event = status.iter().map(|&value| value == high).collect();
    let is_binary = status.iter().fold(true, |all, value| all & is_known(value));
    Ok(Events { stop, event, code, is_binary, is_sound })
}

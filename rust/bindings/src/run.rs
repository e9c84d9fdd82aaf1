//! Runs the engine without the GIL, while the calling thread minds signals and progress.

use std::cell::RefCell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;
use riskset_core::runtime::{self, Monitor};
use riskset_core::{Error, Result};

pyo3::import_exception!(riskset._errors, DataError);
pyo3::import_exception!(riskset._errors, UnusableColumnError);

/// Work, in entries touched, that ends before a thread could be woken or a key pressed.
const QUICK: usize = 400_000;
/// Work that ends within one poll, so that nobody needs to watch it.
const BRIEF: usize = 10_000_000;
/// Short enough for an interrupt to feel immediate.
const POLL: Duration = Duration::from_millis(50);

/// The number of threads, and a callback that takes steps done and steps planned.
type Settings = (Option<usize>, Option<Py<PyAny>>);

thread_local! {
    static SETTINGS: RefCell<Settings> = const { RefCell::new((None, None)) };
}

/// Sets how the calling thread's next calls run, and returns the settings before.
#[pyfunction]
pub fn swap_settings(threads: Option<usize>, progress: Option<Py<PyAny>>) -> Settings {
    SETTINGS.replace((threads, progress))
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(cause) => DataError::new_err(cause),
        Error::UnusableColumn(position) => UnusableColumnError::new_err(position),
        Error::OutOfMemory(..) => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

pub fn run<T: Send>(
    py: Python,
    work: usize,
    job: impl FnOnce(&Monitor) -> Result<T> + Send,
) -> PyResult<T> {
    let monitor = &Monitor::default();
    if work < QUICK {
        return py.detach(|| job(monitor)).map_err(raise);
    }
    let (threads, progress) = SETTINGS.with_borrow(|(threads, progress)| {
        (*threads, progress.as_ref().map(|callback| callback.clone_ref(py)))
    });
    let report = |py: Python| match &progress {
        Some(callback) => callback.call1(py, monitor.progress()).map(drop),
        None => Ok(()),
    };
    if threads == Some(1) && work < BRIEF {
        let outcome = py.detach(|| job(monitor)).map_err(raise)?;
        return report(py).map(|()| outcome);
    }
    // Taken under the GIL, so that no fork can happen while the list of pools is locked.
    let pool = (threads != Some(1)).then(|| runtime::pool(threads)).transpose().map_err(raise)?;
    let outcome = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        let work = move || drop(sender.send(job(monitor)));
        let wait = || loop {
            match receiver.recv_timeout(POLL) {
                Ok(result) => return result.map_err(raise),
                // The job panicked, and its scope is about to pass that on.
                Err(RecvTimeoutError::Disconnected) => return Err(raise(Error::Cancelled)),
                Err(RecvTimeoutError::Timeout) => {
                    let polled = Python::attach(|py| py.check_signals().and_then(|()| report(py)));
                    polled.inspect_err(|_| monitor.cancel())?;
                }
            }
        };
        match pool {
            Some(pool) => pool.in_place_scope(|scope| {
                scope.spawn(|_| work());
                wait()
            }),
            // A thread of its own: callers that each ask for one must not queue for the same.
            None => std::thread::scope(|scope| {
                scope.spawn(work);
                wait()
            }),
        }
    })?;
    report(py)?;
    Ok(outcome)
}

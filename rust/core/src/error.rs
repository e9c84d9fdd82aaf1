/// Why the engine could not give an answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("column {0} holds a value that is infinite or too large to square")]
    UnusableColumn(usize),
    #[error("there is not enough memory for a {0} x {1} matrix")]
    OutOfMemory(usize, usize),
    #[error("interrupted")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message.to_owned())) }
}

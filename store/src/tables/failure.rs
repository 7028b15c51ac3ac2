//! The errors that pass through serde and `hdf5-pure`.

use std::fmt::Display;
use std::io;

use crate::Problem;

/// A problem on its way through serde; boxed, since each field's result has room for one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Failure(pub Box<Problem>);

impl From<Problem> for Failure {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new(problem))
    }
}

impl serde::de::Error for Failure {
    #[cold]
    fn custom<M: Display>(message: M) -> Self {
        damaged(message).into()
    }
}

/// A parser's message may quote any bytes of the file.
pub fn damaged<M: Display>(message: M) -> Problem {
    Problem::Damaged(message.to_string().chars().filter(|letter| !letter.is_control()).take(200).collect())
}

/// Keeps the system's own error, such as that of a full disk.
pub fn io_error(error: hdf5_pure::Error) -> io::Error {
    match error {
        hdf5_pure::Error::Io(error) => error,
        error => io::Error::other(error),
    }
}

/// A type that has no place in a table: a mistake in the model, which any test of it shows.
#[derive(Debug, thiserror::Error)]
#[error("a table cannot hold {0}")]
pub struct Unsupported(pub Box<str>);

impl serde::de::Error for Unsupported {
    fn custom<M: Display>(message: M) -> Self {
        Self(message.to_string().into())
    }
}

impl serde::ser::Error for Unsupported {
    fn custom<M: Display>(message: M) -> Self {
        Self(message.to_string().into())
    }
}

impl From<Unsupported> for io::Error {
    fn from(error: Unsupported) -> Self {
        Self::other(error)
    }
}

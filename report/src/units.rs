//! What a figure in a table measures, and so how it is shown.

use mprof_store::units::{bytes, count, duration, percent, three_digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Names, and numbers that only name something.
    None,
    Count,
    Seconds,
    Bytes,
    Joules,
    /// From 0 to 1.
    Share,
    /// A multiple of something else.
    Factor,
}

impl Unit {
    /// What the ending of a counter's name stands for.
    pub fn of_counter(name: &str) -> Self {
        match name.rsplit_once('_') {
            Some((_, "s")) => Self::Seconds,
            Some((_, "bytes")) => Self::Bytes,
            Some((_, "j")) => Self::Joules,
            _ => Self::Count,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            _ if !value.is_finite() => "-".to_owned(),
            _ if value < 0.0 => format!("-{}", self.show(-value)),
            Self::None => value.to_string(),
            Self::Count if value.fract() != 0.0 && value < 100.0 => three_digits(value),
            Self::Count => count(value.round() as u64),
            Self::Seconds => duration(value),
            Self::Bytes => bytes(value),
            Self::Joules => format!("{} J", three_digits(value)),
            Self::Share => percent(value),
            Self::Factor => format!("{}x", three_digits(value)),
        }
    }

    /// With a sign, as a change.
    pub fn show_change(self, value: f64) -> String {
        format!("{}{}", if value > 0.0 { "+" } else { "" }, self.show(value))
    }
}

pub(crate) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

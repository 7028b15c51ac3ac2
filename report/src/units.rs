//! Figures as people read them: three digits and a unit.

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
            Self::Seconds => seconds(value),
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

fn three_digits(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value.round() as u64),
    }
}

pub(crate) fn seconds(value: f64) -> String {
    match value {
        ..0.5e-9 => "0 s".to_owned(),
        ..999.5e-9 => format!("{:.0} ns", value * 1e9),
        ..999.5e-6 => format!("{} us", three_digits(value * 1e6)),
        ..999.5e-3 => format!("{} ms", three_digits(value * 1e3)),
        _ => format!("{} s", three_digits(value)),
    }
}

/// In powers of 1024.
pub(crate) fn bytes(mut value: f64) -> String {
    if value < 1023.5 {
        return format!("{value:.0} B");
    }
    let mut unit = "B";
    for larger in ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"] {
        if value < 1023.5 {
            break;
        }
        (value, unit) = (value / 1024.0, larger);
    }
    format!("{} {unit}", three_digits(value))
}

/// Never rounds something to nothing, or a part to the whole.
pub(crate) fn percent(share: f64) -> String {
    match share * 100.0 {
        ..=0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        value @ ..9.95 => format!("{value:.1}%"),
        value @ 99.5..100.0 => format!("{:.1}%", value.min(99.9)),
        value => format!("{value:.0}%"),
    }
}

pub(crate) fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Such as "1 rank" or "2,048 ranks".
pub(crate) fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

pub(crate) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown = [0.0, 42e-9, 0.00099996, 0.9996, 9.996, 3.971, 86400.0].map(seconds);
        assert_eq!(shown, ["0 s", "42 ns", "1.00 ms", "1.00 s", "10.0 s", "3.97 s", "86,400 s"]);
        let shown = [4.0, 1024.0, 1048575.0, 120263040.0].map(bytes);
        assert_eq!(shown, ["4 B", "1.00 KiB", "1.00 MiB", "115 MiB"]);
    }

    #[test]
    fn only_nothing_is_zero_and_only_everything_is_a_hundred_percent() {
        let shown = [0.0, 1e-6, 0.012, 0.5, 0.99999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "<0.1%", "1.2%", "50%", "99.9%", "100%"]);
    }
}

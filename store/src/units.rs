//! Units, and figures as people read them in findings and reports alike: three digits and a unit.

pub fn seconds(nanoseconds: impl Into<u128>) -> f64 {
    nanoseconds.into() as f64 / 1e9
}

/// Undoes [`seconds`], exactly for times of up to three weeks.
pub fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

/// The least and the greatest number of bytes in a size class.
pub fn sizes_of_class(class: u8) -> (u64, u64) {
    let all_below = |class: u8| u64::MAX.checked_shr(64u32.saturating_sub(class.into())).unwrap_or(0);
    (class.checked_sub(1).map_or(0, |lower| all_below(lower).saturating_add(1)), all_below(class))
}

pub fn three_digits(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value.round() as u64),
    }
}

/// Of a time in seconds.
pub fn duration(value: f64) -> String {
    match value {
        ..0.5e-9 => "0 s".to_owned(),
        ..999.5e-9 => format!("{:.0} ns", value * 1e9),
        ..999.5e-6 => format!("{} us", three_digits(value * 1e6)),
        ..999.5e-3 => format!("{} ms", three_digits(value * 1e3)),
        _ => format!("{} s", three_digits(value)),
    }
}

/// In powers of 1024.
pub fn bytes(mut value: f64) -> String {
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
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        ..=0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        value @ ..9.95 => format!("{value:.1}%"),
        value @ 99.5..100.0 => format!("{:.1}%", value.min(99.9)),
        value => format!("{value:.0}%"),
    }
}

/// Such as "12,000".
pub fn count(value: u64) -> String {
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
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown = [0.0, 42e-9, 0.00099996, 0.9996, 9.996, 3.971, 86400.0].map(duration);
        assert_eq!(shown, ["0 s", "42 ns", "1.00 ms", "1.00 s", "10.0 s", "3.97 s", "86,400 s"]);
        let shown = [4.0, 1024.0, 1048575.0, 120263040.0].map(bytes);
        assert_eq!(shown, ["4 B", "1.00 KiB", "1.00 MiB", "115 MiB"]);
    }

    #[test]
    fn only_nothing_is_zero_and_only_everything_is_a_hundred_percent() {
        let shown = [0.0, 1e-6, 0.012, 0.5, 0.99999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "<0.1%", "1.2%", "50%", "99.9%", "100%"]);
    }

    #[test]
    fn seconds_give_back_their_nanoseconds() {
        for time_ns in [0, 1, 999_999_999, 86_400_000_000_001, 21 * 86_400_000_000_000 - 1] {
            assert_eq!(nanoseconds(seconds(time_ns)), time_ns);
        }
    }
}

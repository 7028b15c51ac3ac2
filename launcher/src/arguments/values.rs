//! Reads switches, layers, patterns, paths, sizes, times and percentages as users type them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use mprof_keeper::Window;
use mprof_record::layers::{Layer, library};

/// An unclear word is refused, since `MPROF_DISCARD_RANKS` deletes files.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "t" | "yes" | "y" | "on" => Ok(true),
        "0" | "false" | "f" | "no" | "n" | "off" => Ok(false),
        _ => Err("give 1 or 0"),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LayersOff(pub BTreeSet<Layer>);

impl Default for LayersOff {
    fn default() -> Self {
        Self(Layer::ALL.iter().copied().filter(|layer| !layer.description().is_on_by_default).collect())
    }
}

/// A later word about a layer outweighs an earlier one.
pub fn layers(text: &str) -> Result<LayersOff, String> {
    let LayersOff(mut off) = LayersOff::default();
    for word in text.to_lowercase().replace(',', " ").split_whitespace() {
        let Some((sign, name)) = word.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))
        else {
            return Err(format!("write -{word} to drop a layer, or +{word} to add it"));
        };
        let Some(layer) = Layer::named(name) else {
            let known = Vec::from_iter(Layer::ALL[1..].iter().map(|layer| layer.description().name));
            return Err(format!("there is no layer '{name}'; choose among {}", known.join(", ")));
        };
        match sign {
            "+" => off.remove(&layer),
            _ if layer == Layer::Mpi => {
                return Err("the layer mpi cannot be dropped, since it makes a process a rank".into());
            }
            _ => off.insert(layer),
        };
    }
    Ok(LayersOff(off))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Patterns(pub Vec<String>);

/// Those of `--wrap`. One that names only a function that is never wrapped is refused.
pub fn patterns(text: &str) -> Result<Patterns, String> {
    let patterns = Vec::from_iter(text.replace(',', " ").split_whitespace().map(str::to_owned));
    for pattern in &patterns {
        if pattern.contains("::") {
            return Err(format!(
                "C++ functions have mangled names, so write '*{}*'",
                pattern.replace("::", "*")
            ));
        }
        if let Some(odd) =
            pattern.chars().find(|&letter| !letter.is_ascii_alphanumeric() && !"_.$*?[]!^-".contains(letter))
        {
            return Err(format!(
                "no function has {odd:?} in its name; give names or globs, such as 'dgemm_,H5D*'"
            ));
        }
        if pattern.matches('[').count() != pattern.matches(']').count() {
            return Err(format!("the brackets of {pattern} do not pair; write them as in '[sd]gemm_'"));
        }
        if let Some(why) = library::refusal(pattern.as_bytes()) {
            return Err(format!("{pattern} is never wrapped, since {why}; leave it out"));
        }
    }
    Ok(Patterns(patterns))
}

/// A shell leaves the tilde of `--output=~/run` as it is.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    })
}

fn amount(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// A number, and the letters that follow it in lower case.
fn with_unit(text: &str) -> (Option<f64>, String) {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    (amount(number), text.trim()[number.len()..].to_lowercase())
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = with_unit(text);
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let bytes = number.zip(power).map(|(number, power)| (number * 1024f64.powi(power as i32)) as u64);
    bytes.filter(|&bytes| bytes > 0).ok_or("give a size above zero, such as 500M or 2G")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    let (number, unit) = with_unit(text);
    let units = [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    let factor = units.iter().find(|(name, _)| *name == unit).map(|(_, factor)| factor);
    number.zip(factor).map(|(number, factor)| number * factor).ok_or("give seconds, such as 12.5")
}

pub fn window(text: &str) -> Result<Window, &'static str> {
    let (from, to) = text.split_once(':').ok_or("give FROM:TO in seconds, such as 10:20, 10: or :20")?;
    let end = |text: &str| (!text.trim().is_empty()).then(|| seconds(text)).transpose();
    let window = Window { from_s: end(from)?.unwrap_or(0.0), to_s: end(to)? };
    if window.to_s.is_some_and(|to_s| to_s <= window.from_s) {
        return Err("the window must end after it begins, as in 10:20");
    }
    Ok(window)
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    amount(text.trim().trim_end_matches('%')).ok_or("give a percentage of zero or more, such as 5")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        for (text, bytes) in [("4096", 4096), ("64k", 65_536), ("1.5 GiB", 3 << 29), ("2MB", 2 << 20)] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        assert!(["", "0", "-1M", "M", "3X", "nan", "inf"].iter().all(|text| size(text).is_err()));
    }

    #[test]
    fn layers_need_a_sign_and_a_known_name() {
        assert_eq!(layers(" -Files, -openmp,+files,"), Ok(LayersOff([Layer::OpenMp, Layer::Cuda].into())));
        assert_eq!(layers("+cuda"), Ok(LayersOff([].into())));
        for (text, remedy) in
            [("files", "write -files"), ("-io", "among files, threads"), ("-mpi", "cannot be")]
        {
            assert!(layers(text).unwrap_err().contains(remedy), "{text}");
        }
    }

    #[test]
    fn a_window_may_be_open_but_not_empty() {
        assert_eq!(window("10:"), Ok(Window { from_s: 10.0, to_s: None }));
        assert_eq!(window(":2min"), Ok(Window { from_s: 0.0, to_s: Some(120.0) }));
        assert!(["5", "5:5", "9:1", "a:b", "-1:"].iter().all(|text| window(text).is_err()));
    }
}

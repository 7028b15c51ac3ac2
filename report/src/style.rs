//! What a terminal can show, and how users' text is made safe for it.

use std::borrow::Cow;
use std::env;
use std::fmt::Write;

use console::Term;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The default is plain ASCII without colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub colour: bool,
    pub unicode: bool,
    /// The terminal's width, if the text goes to one.
    pub columns: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Emphasis {
    Strong,
    Faint,
    Compute,
    /// A part of compute that is no work.
    Held,
    Transfer,
    Waiting,
    Warning,
}

impl Style {
    /// For an HTML page, which is always UTF-8.
    pub(crate) const PAGE: Self = Self { colour: false, unicode: true, columns: None };

    /// From `NO_COLOR`, `TERM`, the locale and the terminal's size.
    pub fn detect(is_terminal: bool) -> Self {
        let variable = |name: &str| Some(env::var_os(name)?.to_string_lossy().into_owned());
        let size = || Term::stdout().size_checked().or_else(|| Term::stderr().size_checked());
        let columns = is_terminal.then(size).flatten().map(|(_, columns)| columns.into());
        Self { columns, ..Self::from_variables(is_terminal, variable) }
    }

    fn from_variables(is_terminal: bool, variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set).unwrap_or_default();
        Self {
            colour: is_terminal && set("NO_COLOR").is_none() && set("TERM").as_deref() != Some("dumb"),
            unicode: locale.to_ascii_lowercase().replace('-', "").contains("utf8"),
            columns: None,
        }
    }

    /// `text` with all that this terminal would obey, or could not show, spelled out.
    pub fn safe<'a>(&self, text: &'a str) -> Cow<'a, str> {
        spell_out(text, |c| is_instruction(c) || !(self.unicode || c.is_ascii()))
    }

    /// Safe, and at most `columns` wide.
    pub(crate) fn fit(&self, text: &str, columns: usize) -> String {
        self.shorten(text, columns, 0)
    }

    /// The same, but cut in the middle: a name ends with its method or its line.
    pub(crate) fn fit_name(&self, name: &str, columns: usize) -> String {
        self.shorten(name, columns, columns / 2)
    }

    fn shorten(&self, text: &str, columns: usize, tail_columns: usize) -> String {
        let text = self.safe(text);
        if text.width() <= columns {
            return text.into_owned();
        }
        let ellipsis = self.pick("…", "...");
        let head = bytes_within(text.chars(), columns.saturating_sub(ellipsis.width() + tail_columns));
        let tail = bytes_within(text.chars().rev(), tail_columns);
        [&text[..head], ellipsis, &text[text.len() - tail..]].concat()
    }

    pub(crate) fn pick(&self, unicode: &'static str, ascii: &'static str) -> &'static str {
        if self.unicode { unicode } else { ascii }
    }

    pub(crate) fn separator(&self) -> &'static str {
        self.pick(" · ", " | ")
    }

    /// `text` must be safe already.
    pub(crate) fn paint(&self, emphasis: Emphasis, text: &str) -> String {
        let code = match emphasis {
            Emphasis::Strong => "1",
            Emphasis::Faint => "2",
            Emphasis::Compute => "34",
            Emphasis::Held => "35",
            Emphasis::Transfer => "36",
            Emphasis::Waiting => "33",
            Emphasis::Warning => "1;33",
        };
        if self.colour && !text.is_empty() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }
}

/// The length of the first `characters` that fit into `columns`.
fn bytes_within(characters: impl Iterator<Item = char>, mut columns: usize) -> usize {
    let fits = |c: &char| columns.checked_sub(c.width().unwrap_or(0)).map(|left| columns = left).is_some();
    characters.take_while(fits).map(char::len_utf8).sum()
}

/// `text` with control characters spelled out, such as `\x1b`, so that it stays text on one line.
pub fn plain(text: &str) -> Cow<'_, str> {
    spell_out(text, is_instruction)
}

/// Control codes, line separators, and the marks that reorder the text around them.
fn is_instruction(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn spell_out(text: &str, unfit: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unfit) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        let _ = match c {
            _ if !unfit(c) => spelled.write_char(c),
            '\n' => spelled.write_str("\\n"),
            '\r' => spelled.write_str("\\r"),
            '\t' => spelled.write_str("\\t"),
            _ if c.is_ascii() => write!(spelled, "\\x{:02x}", c as u32),
            ..='\u{ffff}' => write!(spelled, "\\u{:04x}", c as u32),
            _ => write!(spelled, "\\U{:08x}", c as u32),
        };
    }
    spelled.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(is_terminal: bool, variables: &[(&str, &str)]) -> Style {
        let find = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
        Style::from_variables(is_terminal, find)
    }

    #[test]
    fn colour_needs_a_terminal_that_wants_it() {
        assert!(detect(true, &[("TERM", "xterm"), ("NO_COLOR", "")]).colour);
        assert!(!detect(false, &[("TERM", "xterm")]).colour);
        assert!(!detect(true, &[("TERM", "xterm"), ("NO_COLOR", "1")]).colour);
        assert!(!detect(true, &[("TERM", "dumb")]).colour);
    }

    #[test]
    fn the_first_locale_variable_that_is_set_decides() {
        assert!(detect(false, &[("LC_ALL", ""), ("LANG", "de_DE.utf8")]).unicode);
        assert!(!detect(false, &[("LC_ALL", "C"), ("LANG", "en_US.UTF-8")]).unicode);
        assert!(!detect(false, &[]).unicode);
    }

    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(plain("a\x1b[2J\n\u{9b}é\u{202e}"), r"a\x1b[2J\n\u009bé\u202e");
        assert_eq!(Style::default().safe("é"), r"\u00e9");
    }

    #[test]
    fn wide_letters_are_cut_by_their_width() {
        assert_eq!(Style::PAGE.fit("日本語のテキスト", 8), "日本語…");
        assert_eq!(Style::default().fit("abcdefghij", 8), "abcde...");
        assert_eq!(Style::PAGE.fit_name("日本語のテキスト", 8), "日…スト");
    }
}

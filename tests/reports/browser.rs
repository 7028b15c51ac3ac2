//! A real browser of either make, driven with real mouse and key events.

use std::path::Path;

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::firefox::Firefox;

pub enum Browser {
    Chromium(Chromium),
    Firefox(Firefox),
}

/// Its name, its code in Chromium, and its letter in Firefox.
pub type Key = (&'static str, u32, char);
pub const TAB: Key = ("Tab", 9, '\u{e004}');
pub const ENTER: Key = ("Enter", 13, '\u{e006}');
pub const RIGHT: Key = ("ArrowRight", 39, '\u{e014}');

impl Browser {
    pub fn open(page: &Path) -> Self {
        let mut browser = Self::Chromium(Chromium::start());
        browser.go_to(page);
        browser
    }

    /// Each in turn, with the page open.
    pub fn both(page: &Path) -> impl Iterator<Item = Self> {
        let starts: [fn() -> Self; 2] =
            [|| Self::Chromium(Chromium::start()), || Self::Firefox(Firefox::start())];
        starts.into_iter().map(move |start| {
            let mut browser = start();
            eprintln!("in {}", browser.evaluate("navigator.userAgent"));
            browser.go_to(page);
            browser
        })
    }

    pub fn go_to(&mut self, page: &Path) {
        self.load(&format!("file://{}", page.display()));
    }

    /// Afresh, as a colleague would who is sent the address.
    pub fn load(&mut self, address: &str) {
        for address in ["about:blank", address] {
            match self {
                Self::Chromium(chromium) => chromium.go_to(address),
                Self::Firefox(firefox) => _ = firefox.call("Navigate", json!({"url": address})),
            }
        }
        self.evaluate(
            "window.errors = [], addEventListener('error', (event) => window.errors.push(event.message))",
        );
    }

    pub fn reload(&mut self) {
        let address = self.evaluate("location.href");
        self.load(address.as_str().unwrap());
    }

    /// A command of Chromium's DevTools.
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        let Self::Chromium(chromium) = self else { panic!("{method} needs Chromium") };
        chromium.call(method, parameters)
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        match self {
            Self::Chromium(chromium) => chromium.evaluate(script),
            Self::Firefox(firefox) => firefox.evaluate(script),
        }
    }

    pub fn resize(&mut self, width: u32) {
        match self {
            Self::Chromium(chromium) => chromium.call(
                "Emulation.setDeviceMetricsOverride",
                json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}),
            ),
            Self::Firefox(firefox) => firefox.call("SetWindowRect", json!({"width": width, "height": 800})),
        };
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    /// The text of each visible element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script = format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// Scrolls to the first match whose text starts with `text`; `[x, y]` are shares of its width and height.
    pub fn point(&mut self, selector: &str, text: &str, [x, y]: [f64; 2]) -> Value {
        let (selector, text) = (json!(selector), json!(text));
        self.evaluate(&format!(
            "(() => {{ const found = [...document.querySelectorAll({selector})].find(e => e.textContent.startsWith({text}));
                found.scrollIntoView({{block: 'center', inline: 'nearest'}});
                const box = found.getBoundingClientRect();
                return new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() =>
                    done([box.left + {x} * box.width, box.top + {y} * box.height])))) }})()"
        ))
    }

    /// The texts of the cells of each visible row that matches.
    pub fn rows(&mut self, selector: &str) -> Vec<Vec<String>> {
        let rows = format!(
            "[...document.querySelectorAll({})].filter(row => row.checkVisibility())",
            json!(selector)
        );
        serde_json::from_value(
            self.evaluate(&format!("{rows}.map(row => [...row.cells].map(cell => cell.textContent))")),
        )
        .unwrap()
    }

    /// Moves through the points, with the button held if `is_pressed`.
    fn stroke(&mut self, points: &[Value], is_pressed: bool) {
        let (first, last) = (&points[0], &points[points.len() - 1]);
        match self {
            Self::Chromium(chromium) => {
                chromium.mouse("mouseMoved", first, false);
                let steps = [("mousePressed", first), ("mouseMoved", last), ("mouseReleased", last)];
                steps
                    .into_iter()
                    .filter(|_| is_pressed)
                    .for_each(|(kind, at)| chromium.mouse(kind, at, true));
            }
            Self::Firefox(firefox) => {
                let to = |at: &Value| json!({"type": "pointerMove", "x": at[0].as_f64().unwrap() as i32, "y": at[1].as_f64().unwrap() as i32});
                let button = |kind| json!({"type": kind, "button": 0});
                firefox.act(
                    "pointer",
                    if is_pressed {
                        json!([to(first), button("pointerDown"), to(last), button("pointerUp")])
                    } else {
                        json!([to(first)])
                    },
                );
            }
        }
    }

    pub fn click(&mut self, selector: &str, text: &str) {
        let at = self.point(selector, text, [0.5, 0.5]);
        self.stroke(&[at], true);
    }

    pub fn click_at(&mut self, selector: &str, shares: [f64; 2]) {
        let at = self.point(selector, "", shares);
        self.stroke(&[at], true);
    }

    /// From left to right, between two shares of the element's width.
    pub fn drag(&mut self, selector: &str, from: f64, to: f64) {
        let points = [from, to].map(|x| self.point(selector, "", [x, 0.5]));
        self.stroke(&points, true);
    }

    /// The tooltip that shows with the pointer there.
    pub fn hover(&mut self, selector: &str, shares: [f64; 2]) -> String {
        let at = self.point(selector, "", shares);
        self.stroke(&[at], false);
        self.tooltip()
    }

    pub fn tooltip(&mut self) -> String {
        self.texts("#tooltip").concat()
    }

    pub fn press(&mut self, (name, code, letter): Key) {
        match self {
            Self::Chromium(chromium) => chromium.press(name, code, if name == "Enter" { "\r" } else { "" }),
            Self::Firefox(firefox) => firefox.act(
                "key",
                json!([{"type": "keyDown", "value": letter}, {"type": "keyUp", "value": letter}]),
            ),
        }
    }

    /// Letter by letter, wherever the focus is.
    pub fn type_text(&mut self, text: &str) {
        for letter in text.chars() {
            match self {
                Self::Chromium(chromium) => chromium.press(&letter.to_string(), 0, &letter.to_string()),
                Self::Firefox(_) => self.press(("", 0, letter)),
            }
        }
    }

    #[track_caller]
    pub fn assert_quiet(&mut self) {
        assert_eq!(self.evaluate("window.errors.join()"), "");
        if let Self::Chromium(chromium) = self {
            chromium.assert_quiet();
        }
    }
}

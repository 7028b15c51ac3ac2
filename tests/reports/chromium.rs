//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::{Running, Scratch, TIME_LIMIT};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
];

pub struct Chromium {
    pipe: BufReader<UnixStream>,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
    // Dropped in this order, so that the browser is gone before its directory.
    process: Running,
    _home: Scratch,
}

impl Chromium {
    pub fn start() -> Chromium {
        let chromium = ["chromium", "chromium-browser"].into_iter().find_map(|name| which::which(name).ok());
        let chromium = chromium.expect("Chromium is missing; run scripts/setup");
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        let home = Scratch::new();
        let process = home
            .command("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&0 </dev/null"#, "sh"])
            .arg(chromium)
            .args(FLAGS)
            // Chromium refuses to start its sandbox as root.
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", home.path().display()))
            .env("TMPDIR", home.path())
            .with(|command| command.stdin(OwnedFd::from(theirs)))
            .spawn();
        let pipe = BufReader::new(ours);
        let mut browser =
            Chromium { pipe, session: None, calls: 0, events: Vec::new(), process, _home: home };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.session = attached["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn go_to(&mut self, address: &str) {
        self.events.retain(|event| event["method"] != "Page.loadEventFired");
        self.call("Page.navigate", json!({"url": address}));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = json!(session);
        }
        self.pipe.get_mut().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{request} failed: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        let outcome = self.pipe.read_until(0, &mut message);
        assert_eq!(message.pop(), Some(0), "Chromium fell silent ({outcome:?}): {}", self.process.stderr());
        serde_json::from_slice(&message).unwrap()
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", request);
        assert!(outcome["exceptionDetails"].is_null(), "{script} threw: {outcome}");
        outcome["result"]["value"].take()
    }

    pub fn mouse(&mut self, kind: &str, at: &Value, is_pressed: bool) {
        let button = if is_pressed { "left" } else { "none" };
        self.call(
            "Input.dispatchMouseEvent",
            json!({"type": kind, "x": at[0], "y": at[1], "button": button, "clickCount": 1}),
        );
    }

    pub fn press(&mut self, key: &str, code: u32, text: &str) {
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// No exception, console message or dialog so far, and no request but for the pages themselves.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.evaluate("0");
        let is_noise = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => {
                let url = event["params"]["request"]["url"].as_str().unwrap();
                !(url.starts_with("data:")
                    || url.starts_with("file:") && event["params"]["type"] == "Document")
            }
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" => true,
            "Log.entryAdded" | "Page.javascriptDialogOpening" => true,
            _ => false,
        };
        let noise: Vec<_> = self.events.iter().filter(is_noise).collect();
        assert!(noise.is_empty(), "{noise:#?}");
    }
}

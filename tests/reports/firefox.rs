//! Headless Firefox, driven through its own protocol, Marionette.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use serde_json::{Value, json};

use crate::support::{Running, Scratch, TIME_LIMIT, wait_for};

/// Any free port, and no traffic of the browser's own.
const PREFERENCES: &str = r#"user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("focusmanager.testmode", true);"#;

pub struct Firefox {
    connection: BufReader<TcpStream>,
    calls: u64,
    // Dropped in this order, so that the browser is gone before its directory.
    _process: Running,
    _home: Scratch,
}

impl Firefox {
    pub fn start() -> Self {
        let program = ["firefox-esr", "firefox"].into_iter().find_map(|name| which::which(name).ok());
        let home = Scratch::new();
        home.write("profile/user.js", PREFERENCES);
        let command =
            home.command(program.expect("Firefox is missing; run scripts/setup")).env("HOME", home.path());
        let process = command
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(home.join("profile"))
            .spawn();
        let port = wait_for("Firefox", || {
            std::fs::read_to_string(home.join("profile/MarionetteActivePort"))
                .ok()?
                .trim()
                .parse::<u16>()
                .ok()
        });
        let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        connection.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        let mut firefox =
            Self { connection: BufReader::new(connection), calls: 0, _process: process, _home: home };
        firefox.receive();
        firefox.call("NewSession", json!({}));
        firefox.call("SetWindowRect", json!({"width": 1280, "height": 900}));
        firefox
    }

    pub fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.calls += 1;
        let request = json!([0, self.calls, format!("WebDriver:{command}"), parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{request}", request.len()).as_bytes()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{request} failed: {answer}");
        answer[3]["value"].take()
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        let mut message =
            vec![
                0;
                String::from_utf8_lossy(&length).trim_end_matches(':').parse().expect("Firefox fell silent")
            ];
        self.connection.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    /// The script must be one expression.
    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("ExecuteScript", json!({"script": format!("return ({script})"), "args": []}))
    }

    pub fn act(&mut self, kind: &str, actions: Value) {
        self.call("PerformActions", json!({"actions": [{"type": kind, "id": kind, "actions": actions}]}));
    }
}

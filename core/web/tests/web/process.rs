//! The life of a launched browser. Each test runs itself again as a child, with its own environment.
#![cfg(target_os = "linux")]

use crate::run::{PATIENCE, Run};
use oaf_web::{BrowserOptions, find_browser};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

const ROLE: &str = "OAF_TEST_CHILD";

fn child(test: &str, role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", test, "--nocapture"])
        .env(ROLE, role)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command
}

/// The environments of the processes whose command line mentions `folder`.
fn processes_in(folder: &Path) -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = processes.filter(|process| read(process.join("cmdline")).contains(folder.to_str().unwrap()));
    ours.map(|process| read(process.join("environ"))).collect()
}

#[test]
fn a_killed_run_leaves_no_browser_and_the_next_sweeps_its_profile() {
    const NAME: &str = "process::a_killed_run_leaves_no_browser_and_the_next_sweeps_its_profile";
    if let Ok(role) = env::var(ROLE) {
        // The browser must outlive the thread that asked for it.
        let mut run = std::thread::spawn(|| Run::start(&BrowserOptions::default())).join().unwrap();
        run.open("Open");
        println!("ready");
        if role == "linger" {
            std::io::stdin().read_line(&mut String::new()).unwrap();
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let await_no_browser = || {
        let start = Instant::now();
        while !processes_in(folder.path()).is_empty() {
            assert!(start.elapsed() < PATIENCE, "a browser is left");
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    let mut command = child(NAME, "linger");
    let mut run =
        command.env("TMPDIR", folder.path()).env("OPENADAPT_FLOW_SECRET_PIN", "hush").spawn().unwrap();
    assert!(BufReader::new(run.stdout.take().unwrap()).lines().any(|line| line.unwrap().ends_with("ready")));
    let browsers = processes_in(folder.path());
    assert!(!browsers.is_empty() && !browsers.concat().contains("hush"));
    run.kill().unwrap();
    run.wait().unwrap();
    await_no_browser();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    assert!(child(NAME, "finish").env("TMPDIR", folder.path()).output().unwrap().status.success());
    await_no_browser();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_named_browser_that_is_missing_has_no_fallback() {
    if env::var_os(ROLE).is_some() {
        return println!("{}", find_browser().unwrap_err());
    }
    let mut command = child("process::a_named_browser_that_is_missing_has_no_fallback", "find");
    let output = command.env("OPENADAPT_FLOW_BROWSER", "/no/such/browser").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("(/no/such/browser) was not found"));
}

//! Starts a browser of our own, which ends when we do.

use crate::confine::{self, Proxy};
use crate::profile::Profile;
use crate::transport::Link;
use crate::{WebError, find_browser};
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::{env, io, thread};

#[cfg(unix)]
pub(crate) use os::block_sigpipe;

const LOG: &str = "browser.log";

const FLAGS: &[&str] = &[
    "--no-first-run",
    "--no-default-browser-check",
    "--no-startup-window",
    "--no-service-autorun",
    "--password-store=basic",
    "--use-mock-keychain",
    // Nothing but the app is contacted.
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-quic",
    "--disable-search-engine-choice-screen",
    "--disable-sync",
    "--metrics-recording-only",
    "--no-pings",
    // The browser's own services have no off switch, so they are given a port that it refuses.
    "--gaia-url=http://127.0.0.1:1",
    "--gcm-checkin-url=http://127.0.0.1:1",
    "--component-updater=url-source=http://127.0.0.1:1",
    // A page takes input as soon as it is there, and runs at full speed unseen.
    "--allow-pre-commit-input",
    "--disable-back-forward-cache",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-popup-blocking",
    "--disable-renderer-backgrounding",
];

const DISABLED_FEATURES: &[&str] = &[
    // These contact other hosts.
    "AimEnabled",
    "AimServerEligibilityEnabled",
    "AutofillServerCommunication",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    "Translate",
    // These change the address asked for, or load a page unasked.
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsFirstModeIncognito",
    "HttpsUpgrades",
    "Prerender2",
    // These cost a process or a frame each.
    "InitialWebUI",
    "PaintHolding",
    "PreloadTopChromeWebUI",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
];

/// A running browser. Dropping it kills the browser and removes its profile.
pub(crate) struct Process {
    child: Child,
    /// Comes before the profile, which cannot be removed while the browser's helpers hold its files.
    #[cfg(windows)]
    _job: Option<std::os::windows::io::OwnedHandle>,
    profile: Profile,
    /// Under no-outbound mode, its only way out.
    pub proxy: Option<Proxy>,
    /// Keeps the thread that started the browser alive.
    _parent: mpsc::Sender<()>,
}

pub(crate) fn launch(headed: bool) -> Result<(Process, Link), WebError> {
    let program = find_browser()?;
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    if headed && cfg!(target_os = "linux") && !has_display && env::var_os("OPENADAPT_FLOW_BROWSER").is_none()
    {
        return Err(WebError(
            "a browser window needs a display and there is none; run headless, or set DISPLAY".into(),
        ));
    }
    let failed = |error: io::Error| {
        WebError(format!("the browser {} could not be started: {error}", program.display()))
    };
    let profile = Profile::create().map_err(|error| {
        WebError(format!(
            "no browser profile can be made in {}: {error}; set TMPDIR",
            env::temp_dir().display()
        ))
    })?;

    let mut command = Command::new(&program);
    let proxy = oaf_outbound::policy()?.map(Proxy::start).transpose()?;
    let disabled =
        [DISABLED_FEATURES, if proxy.is_some() { confine::DISABLED_FEATURES } else { &[] }].concat();
    command.args(FLAGS).arg(format!("--disable-features={}", disabled.join(",")));
    command.args(proxy.iter().flat_map(Proxy::flags));
    command.arg(format!("--user-data-dir={}", profile.path().display()));
    if !headed {
        command.args(["--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio"]);
    }
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("OPENADAPT_FLOW_SECRET_")
            || (upper.starts_with("OPENADAPT_") && upper.ends_with("_KEY"))
        {
            command.env_remove(name);
        }
    }
    let log = File::create(profile.path().join(LOG)).map_err(failed)?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    let link = os::prepare(&mut command, profile.path()).map_err(failed)?;

    // Linux sends the death signal when the parent *thread* ends, so the browser gets its own.
    let (parent, ended) = mpsc::channel();
    let (started, child) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || {
            let _ = started.send(command.spawn());
            drop(command);
            let _ = ended.recv();
        })
        .map_err(failed)?;
    let child = child.recv().map_err(io::Error::other).and_then(|child| child).map_err(failed)?;
    profile.sweep_stale();
    let process = Process {
        #[cfg(windows)]
        _job: os::job_of(&child),
        child,
        profile,
        proxy,
        _parent: parent,
    };
    Ok((process, link))
}

impl Process {
    /// The last thing that the browser printed, which tells why it did not start.
    pub fn last_words(&self) -> String {
        let log = fs::read(self.profile.path().join(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut lines: Vec<_> = log.lines().rev().filter(|line| !line.trim().is_empty()).take(2).collect();
        lines.reverse();
        lines.join(" ").chars().take(400).collect()
    }
}

impl Drop for Process {
    /// Killed outright: there is nothing to keep, and no page gets to run as it unloads.
    fn drop(&mut self) {
        #[cfg(unix)]
        os::kill_helpers(&self.child);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod os {
    use super::{Child, Command, Link, io};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    use std::path::Path;

    /// The browser puts a socket in its temporary folder, and a socket's path is short.
    const LONGEST_TMPDIR: usize = 55;

    pub fn prepare(command: &mut Command, profile: &Path) -> io::Result<Link> {
        let (their_input, to_browser) = io::pipe()?;
        let (from_browser, their_output) = io::pipe()?;
        #[cfg(target_vendor = "apple")]
        {
            // There the signal goes to any thread, so blocking it on ours is not enough.
            const F_SETNOSIGPIPE: libc::c_int = 73;
            // SAFETY: the descriptor is open.
            unsafe { libc::fcntl(to_browser.as_raw_fd(), F_SETNOSIGPIPE, 1) };
        }
        command.arg("--remote-debugging-pipe").process_group(0);
        if profile.as_os_str().len() <= LONGEST_TMPDIR {
            command.env("TMPDIR", profile);
        }
        // SAFETY: geteuid has no preconditions.
        if unsafe { libc::geteuid() } == 0 {
            command.arg("--no-sandbox");
        }
        #[cfg(target_os = "linux")]
        let parent = std::process::id();
        let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
        // SAFETY: the closure makes only async-signal-safe calls, on descriptors that it owns.
        unsafe {
            command.pre_exec(move || {
                // The browser reads 3 and writes 4. Either pipe may be on one of those already.
                let input = checked(libc::fcntl(their_input.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 5))?;
                let output = checked(libc::fcntl(their_output.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 5))?;
                checked(libc::dup2(input, 3))?;
                checked(libc::dup2(output, 4))?;
                #[cfg(target_os = "linux")]
                {
                    checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
                    if libc::getppid().cast_unsigned() != parent {
                        return Err(io::ErrorKind::BrokenPipe.into());
                    }
                }
                Ok(())
            });
        }
        Ok(Link::Pipe { from_browser, to_browser })
    }

    /// For a thread of our own: writing to a browser or server that has gone is then an error, and does
    /// not end a host that leaves SIGPIPE at its default.
    pub fn block_sigpipe() {
        // SAFETY: a signal set is plain data, and is initialised before it is used.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGPIPE);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        }
    }

    pub fn kill_helpers(child: &Child) {
        // SAFETY: the child leads its own group and has not been reaped, so the id is still ours.
        unsafe { libc::killpg(child.id().cast_signed(), libc::SIGKILL) };
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod os {
    use super::{Child, Command, Link, io};
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
    use std::os::windows::process::CommandExt;
    use std::path::Path;
    use std::ptr::null;
    use windows_sys::Win32::System::JobObjects::*;
    use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

    pub fn prepare(command: &mut Command, profile: &Path) -> io::Result<Link> {
        command.arg("--remote-debugging-port=0").creation_flags(CREATE_NEW_PROCESS_GROUP);
        Ok(Link::PortFile(profile.join("DevToolsActivePort")))
    }

    /// The browser and its helpers are killed when this closes, as it does however our process ends.
    /// `None` if our host's own job forbids it.
    pub fn job_of(child: &Child) -> Option<OwnedHandle> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the new handle is ours to close, the child's is open, and `size` is that of `limits`.
        unsafe {
            let job: OwnedHandle =
                HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())).try_into().ok()?;
            let is_set =
                SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size) != 0;
            (is_set && AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) != 0)
                .then_some(job)
        }
    }
}

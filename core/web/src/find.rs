//! Finds a Chrome, Edge or Chromium to launch.

use crate::WebError;
use std::env;
use std::path::{Path, PathBuf};

const VARIABLE: &str = "OPENADAPT_FLOW_BROWSER";

/// One make of browser, and where each system puts it.
struct Make {
    name: &'static str,
    commands: &'static [&'static str],
    linux: &'static [&'static str],
    macos: &'static str,
    windows: &'static str,
}

const MAKES: [Make; 3] = [
    Make {
        name: "chrome",
        commands: &["google-chrome", "google-chrome-stable", "chrome"],
        linux: &["/opt/google/chrome/chrome"],
        macos: "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        windows: r"Google\Chrome\Application\chrome.exe",
    },
    Make {
        name: "msedge",
        commands: &["microsoft-edge", "microsoft-edge-stable", "msedge"],
        linux: &["/opt/microsoft/msedge/msedge"],
        macos: "Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
        windows: r"Microsoft\Edge\Application\msedge.exe",
    },
    Make {
        name: "chromium",
        commands: &["chromium", "chromium-browser"],
        linux: &["/usr/bin/chromium", "/usr/bin/chromium-browser", "/snap/bin/chromium"],
        macos: "Applications/Chromium.app/Contents/MacOS/Chromium",
        windows: r"Chromium\Application\chrome.exe",
    },
];

/// The browser that `OPENADAPT_FLOW_BROWSER` names, else one on `PATH`, else one in a usual place.
pub fn find_browser() -> Result<PathBuf, WebError> {
    let Some(wanted) = env::var_os(VARIABLE).filter(|value| !value.is_empty() && value != "auto") else {
        return first_of(&MAKES.each_ref()).ok_or_else(|| {
            WebError(format!(
                "no browser was found; install Chrome, Edge or Chromium, or set {VARIABLE} to its path"
            ))
        });
    };
    let name = wanted.to_string_lossy().trim().to_lowercase();
    let path = Path::new(&wanted);
    let found = match MAKES.iter().find(|make| make.name == name) {
        Some(make) => first_of(&[make]),
        // No browser ships with us, so the nearest thing is a plain Chromium.
        None if name == "bundled" => first_of(&MAKES.iter().rev().collect::<Vec<_>>()),
        None if path.components().count() > 1 => Some(path.to_owned()).filter(|path| is_program(path)),
        None => on_path(path),
    };
    found.ok_or_else(|| {
        WebError(format!(
            "the browser that {VARIABLE} names ({}) was not found or cannot be run; \
             set it to the path of Chrome, Edge or Chromium, or unset it",
            path.display()
        ))
    })
}

fn first_of(makes: &[&Make]) -> Option<PathBuf> {
    let mut commands = makes.iter().flat_map(|make| make.commands);
    commands
        .find_map(|command| on_path(Path::new(command)))
        .or_else(|| makes.iter().flat_map(|make| usual_places(make)).find(|path| is_program(path)))
}

fn usual_places(make: &Make) -> Vec<PathBuf> {
    if cfg!(windows) {
        let roots = ["ProgramFiles", "ProgramFiles(x86)", "LocalAppData"].into_iter().filter_map(env::var_os);
        roots.map(|root| Path::new(&root).join(make.windows)).collect()
    } else if cfg!(target_os = "macos") {
        [Some("/".into()), env::home_dir()].into_iter().flatten().map(|root| root.join(make.macos)).collect()
    } else {
        make.linux.iter().map(PathBuf::from).collect()
    }
}

fn on_path(command: &Path) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(command))
        .map(
            |path| {
                if cfg!(windows) && path.extension().is_none() { path.with_extension("exe") } else { path }
            },
        )
        .find(|path| is_program(path))
}

#[cfg(unix)]
fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_program(path: &Path) -> bool {
    path.is_file()
}

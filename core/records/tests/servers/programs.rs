//! Running server programs and OpenSSL for a test.

use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const NOBODY: u32 = 65534;
pub const INSTALL: &str = "run scripts/install-servers.sh";

/// A folder and a port, with a server that is stopped when this is dropped.
pub struct Site {
    folder: TempDir,
    pub port: u16,
    server: Option<Child>,
    as_nobody: bool,
}

impl Site {
    pub fn new() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { folder: TempDir::new().unwrap(), port, server: None, as_nobody: false }
    }

    /// With `ca.pem`, `server.pem` and `client.pem`, and not as root, which database servers refuse.
    pub fn with_certificates() -> Self {
        let mut site = Self::new();
        site.as_nobody = site.folder.path().metadata().unwrap().uid() == 0;
        if site.as_nobody {
            std::os::unix::fs::chown(site.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
        site.run(&format!("{new} -subj /CN=ca -keyout ca.key -out ca.pem"));
        site.run(&format!("{new} -subj /CN=other -keyout other.key -out other.pem"));
        site.run(&format!("{new} {signed} -subj /CN=holder -keyout client.key -out client.pem"));
        site.run(&format!("{new} {signed} -subj /CN=db -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.pem"));
        site
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        std::fs::set_permissions(self.path(name), Permissions::from_mode(0o644)).unwrap();
    }

    /// `line` is split at its spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
        let postgres: String = versions.map(|version| format!("{}/bin:", version.path().display())).collect();
        command.env("PATH", format!("{postgres}{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.args(words).current_dir(self.folder.path());
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn run(&self, line: &str) -> String {
        output(&mut self.command(line))
    }

    pub fn serve(&mut self, mut server: Command, is_ready: impl Fn(&Self) -> bool) {
        let log = File::create(self.path("server.log")).unwrap();
        self.server = Some(server.stdout(log.try_clone().unwrap()).stderr(log).spawn().expect(INSTALL));
        let deadline = Instant::now() + Duration::from_secs(180);
        while !is_ready(self) {
            let is_running = self.server.as_mut().unwrap().try_wait().unwrap().is_none();
            assert!(
                is_running && Instant::now() < deadline,
                "{}",
                std::fs::read_to_string(self.path("server.log")).unwrap()
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = Command::new("sh").args(["-c", &format!("kill {}", server.id())]).status();
            let deadline = Instant::now() + Duration::from_secs(30);
            while matches!(server.try_wait(), Ok(None)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(50));
            }
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().expect(INSTALL);
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

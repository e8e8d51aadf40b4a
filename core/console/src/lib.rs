//! The console: a local web page for approvals, stopped runs and past runs. See `docs/console.md`.
//!
//! It decides nothing. `access` says who is let in, `routes` hands each request to `flow`, `index` finds the
//! runs, and `pages` shows them. The page's script and style are in `assets`.

mod access;
mod actions;
mod index;
mod pages;
mod phones;
mod reply;
mod routes;
mod secret;
mod server;
mod tls;

pub use phones::{Phone, Phones};

use access::Door;
use oaf_store::files;
use openadapt_flow::ApprovalOptions;
use openadapt_flow::trust::PersonKey;
use qrcode::render::unicode::Dense1x2;
use secret::OneTimeCode;
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use url::{Host, Url};

const PHONE_PORT: u16 = 7864;

pub struct Options {
    /// Folders of runs, and guards' state folders. They need not exist yet.
    pub folders: Vec<PathBuf>,
    /// On loopback. Zero takes any free port.
    pub port: u16,
    /// `HOST` or `HOST:PORT`, at which phones reach this computer.
    pub phone: Option<String>,
    /// The PEM files of the user's own certificate and its key.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// Who answers, or else why nobody does.
    pub person: Result<Person, String>,
    /// With no such person, who may still take the attended actions that need no signature.
    pub operator: Option<String>,
    pub queue_first: bool,
    /// These four are for attended actions, in place of each run's own.
    pub config: Option<PathBuf>,
    pub url: Option<String>,
    pub headed: bool,
    pub approvals: ApprovalOptions,
}

pub struct Person {
    pub name: String,
    pub key: PersonKey,
}

/// An invitation for one phone.
pub struct Pairing {
    pub link: String,
    pub fingerprint: String,
}

impl Pairing {
    /// The link as a QR code, for a terminal with a dark background.
    pub fn picture(&self) -> String {
        let draw = |code: qrcode::QrCode| {
            code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
        };
        qrcode::QrCode::new(&self.link).map(draw).unwrap_or_default()
    }
}

struct PhoneDoor {
    origin: String,
    fingerprint: String,
}

struct App {
    options: Options,
    index: index::Index,
    actions: actions::Actions,
    /// The computer's. It is kept only in memory.
    token: String,
    sign_in_code: OneTimeCode,
    pairing_code: OneTimeCode,
    phones: Phones,
    phone_door: Option<PhoneDoor>,
}

impl App {
    fn key(&self) -> Option<&PersonKey> {
        self.options.person.as_ref().ok().map(|person| &person.key)
    }

    /// In whose name attended actions are taken, or else why none is.
    fn operator(&self) -> Result<&String, &String> {
        let Options { person, operator, .. } = &self.options;
        person.as_ref().map(|person| &person.name).or_else(|why| operator.as_ref().ok_or(why))
    }

    fn pairing(&self) -> Result<Pairing, String> {
        let door = self.phone_door.as_ref().ok_or("start the console with --phone to pair one")?;
        let link = format!("{}/#pair={}", door.origin, self.pairing_code.issue(Instant::now())?);
        Ok(Pairing { link, fingerprint: door.fingerprint.clone() })
    }
}

/// Serves until it is closed.
pub struct Console {
    app: Arc<App>,
    origin: String,
    runtime: Runtime,
}

impl Console {
    pub fn start(options: Options) -> Result<Self, Box<dyn Error>> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let listener = bind(&runtime, (Ipv4Addr::LOCALHOST, options.port).into(), "--port")?;
        let port = listener.local_addr()?.port();
        let suffix = if port == 80 { String::new() } else { format!(":{port}") };
        let origins = ["127.0.0.1", "localhost"].map(|host| format!("http://{host}{suffix}"));
        let origin = origins[0].clone();
        let mut doors = vec![(listener, Door { origins: origins.into(), is_for_phones: false }, None)];

        let mut phone_door = None;
        if let Some(named) = &options.phone {
            let (mut url, address) = phone_address(named)?;
            let listener = bind(&runtime, address, "--phone")?;
            let _ = url.set_port(Some(listener.local_addr()?.port()));
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            let (acceptor, fingerprint) = tls::acceptor(host, options.certificate.as_ref())?;
            let origin = url.origin().ascii_serialization();
            doors.push((
                listener,
                Door { origins: vec![origin.clone()], is_for_phones: true },
                Some(acceptor),
            ));
            phone_door = Some(PhoneDoor { origin, fingerprint });
        }
        let app = Arc::new(App {
            index: index::Index::new(options.folders.clone()),
            actions: actions::Actions::default(),
            token: secret::random()?,
            sign_in_code: OneTimeCode::default(),
            pairing_code: OneTimeCode::default(),
            phones: Phones::open()?,
            phone_door,
            options,
        });
        for (listener, door, tls) in doors {
            runtime.spawn(server::listen(listener, door, tls, Arc::clone(&app)));
        }
        // Reads each report once now, rather than while someone waits for a list.
        let early = Arc::clone(&app);
        runtime.spawn_blocking(move || early.index.newest(index::Folder::needs_attention));
        Ok(Self { app, origin, runtime })
    }

    /// Signs a browser on this computer in, for as long as this console runs.
    pub fn link(&self) -> String {
        format!("{}/#token={}", self.origin, self.app.token)
    }

    /// The link to hand to a browser on its command line, which other users can read.
    pub fn one_time_link(&self) -> Result<String, String> {
        Ok(format!("{}/#code={}", self.origin, self.app.sign_in_code.issue(Instant::now())?))
    }

    /// Where phones reach it, if they may.
    pub fn phone_origin(&self) -> Option<&str> {
        self.app.phone_door.as_ref().map(|door| door.origin.as_str())
    }

    /// Whether one of the listed phones was paired under the key in use.
    pub fn has_a_phone(&self) -> bool {
        self.app.phones.list().iter().any(|phone| phone.is_vouched_for(self.app.key()))
    }

    pub fn pairing(&self) -> Result<Pairing, String> {
        self.app.pairing()
    }

    /// Stops listening, and waits for the actions that are under way.
    pub fn close(self) {
        self.runtime.shutdown_timeout(Duration::from_secs(2));
        self.app.actions.close();
    }
}

/// Where `run`, `serve` and `guarded_save` keep their folders unless told otherwise.
pub fn default_folders() -> Vec<PathBuf> {
    let in_home = |name| files::home().map(|home| home.join(name));
    let served = files::path_from_env("OPENADAPT_AGENT_RUNS_DIR").or_else(|| in_home("runs"));
    [Some("runs".into()), served, in_home("flow/guard")].into_iter().flatten().collect()
}

fn bind(runtime: &Runtime, address: SocketAddr, flag: &str) -> Result<TcpListener, String> {
    let bound = runtime.block_on(TcpListener::bind(address));
    bound.map_err(|why| format!("cannot listen on {address}: {why}; choose another with {flag}"))
}

fn phone_address(named: &str) -> Result<(Url, SocketAddr), String> {
    let advice = "give this computer's address on your network, as HOST or HOST:PORT";
    let refuse = |why: &str| format!("--phone {named} {why}; {advice}");
    let named = named.trim_start_matches("https://").trim_end_matches('/');
    let mut url = Url::parse(&format!("https://{named}")).map_err(|_| refuse("is not an address"))?;
    if named.contains(['/', '@', '?', '#']) {
        return Err(refuse("is not an address"));
    }
    // A parsed URL does not tell port 443 from none.
    if Host::parse(named).is_ok() {
        let _ = url.set_port(Some(PHONE_PORT));
    }
    let found = match url.domain() {
        Some(name) => oaf_outbound::addresses(name, url.port_or_known_default().unwrap_or_default()),
        None => url.socket_addrs(|| None),
    };
    let found = found.map_err(|why| refuse(&format!("is a name that cannot be found ({why})")))?;
    let address =
        found.into_iter().filter(|found| !found.ip().is_unspecified()).min_by_key(SocketAddr::is_ipv6);
    Ok((url, address.ok_or_else(|| refuse("is no address that a phone could open"))?))
}

fn state_folder() -> Result<PathBuf, String> {
    Ok(files::home()
        .ok_or("there is no home folder in which to keep paired phones; set HOME")?
        .join("console"))
}

/// Writes a JSON file that only this user can read.
fn keep(path: &Path, value: &impl serde::Serialize) -> Result<(), String> {
    let bytes = files::pretty(value).map_err(|why| why.0)?;
    let written = files::create_dir(files::parent(path)).and_then(|()| files::replace(path, &bytes));
    written.map_err(|why| files::cannot("write", path)(why).0)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Two small apps with invented patients, and faults that can be switched on.
//!
//! [`Clinic`] stands behind `demo` and the tests; [`Fault`] lists what can go wrong in it.
//! [`Triage`] stands behind `tutorial` and the MCP sandbox.

mod db;
mod fault;
mod pages;
mod routes;
mod saves;
mod server;
pub mod triage;

pub use fault::Fault;
pub use triage::Triage;

use routes::App;
use server::Server;
use std::io;
use std::path::Path;
use std::sync::Arc;

/// The app, served on loopback until it is dropped.
pub struct Clinic {
    app: Arc<App>,
    server: Server,
}

impl Clinic {
    /// Serves `db`, which is created and seeded if it is absent. Port 0 takes any free port.
    pub fn start(db: &Path, port: u16) -> io::Result<Self> {
        let app = Arc::new(App::new(std::path::absolute(db)?));
        let served = app.clone();
        let server = Server::start(port, move |request| routes::answer(served.clone(), request))?;
        db::create_if_absent(db).map_err(io::Error::other)?;
        Ok(Self { app, server })
    }

    /// The search page, such as `http://127.0.0.1:8123/`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Applies to every request from now on.
    pub fn set_fault(&self, fault: Fault) {
        self.app.set_fault(fault);
    }

    /// Puts the seed rows back and clears the fault.
    pub fn reset(&self) -> io::Result<()> {
        self.app.reset().map_err(io::Error::other)
    }
}

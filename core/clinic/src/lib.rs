//! A small clinic app with invented patients, and faults that can be switched on.
//!
//! It stands behind `demo` and the tests. Start with [`Clinic`]; [`Fault`] lists what can go wrong.

mod db;
mod fault;
mod pages;
mod routes;
mod saves;

pub use fault::Fault;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use routes::App;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// The app, served on loopback until it is dropped.
pub struct Clinic {
    app: Arc<App>,
    address: SocketAddr,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Clinic {
    /// Serves `db`, which is created and seeded if it is absent. Port 0 takes any free port.
    pub fn start(db: &Path, port: u16) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        db::create_if_absent(db).map_err(io::Error::other)?;
        let app = Arc::new(App::new(std::path::absolute(db)?));

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(socket)?
        };
        runtime.spawn(accept(listener, app.clone()));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("clinic".into()).spawn(move || {
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { app, address, server: Some((stop, thread)) })
    }

    /// The search page, such as `http://127.0.0.1:8123/`.
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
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

impl Drop for Clinic {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, app: Arc<App>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which spinning would not cure.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let app = app.clone();
        let service = service_fn(move |request| routes::answer(app.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

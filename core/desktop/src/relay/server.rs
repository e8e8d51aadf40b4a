//! Lends a desktop to one driver at a time.

use super::one_app::OneApp;
use super::token::{Challenge, Prover, TOKEN_VARIABLE, Token, random};
use super::wire::{self, Call, MAX_GREETING, Timed, Wire};
use super::{DEFAULT_PORT, broken};
use crate::{Desk, Rect, Result};
use serde::Serialize;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

/// Connections that have yet to prove the token. One more pushes out the oldest.
const MAX_STRANGERS: usize = 32;
/// Long enough to see that the last driver has left.
const HANDOVER: Duration = Duration::from_secs(3);

pub struct Options {
    pub listen: SocketAddr,
    /// Only windows of a program with one of these names are shown and driven. Empty for all.
    pub apps: Vec<String>,
    /// Lets a driver on another computer do without TLS.
    pub allow_plain: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(), apps: Vec::new(), allow_plain: false }
    }
}

pub struct Server {
    listener: TcpListener,
    token: Token,
    options: Options,
    #[cfg(feature = "tls")]
    tls: super::tls::Acceptor,
    is_driven: Mutex<bool>,
    freed: Condvar,
}

/// The right to drive, given back even if the desktop panics.
struct Seat<'a>(&'a Server);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        *self.0.is_driven.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.0.freed.notify_one();
    }
}

impl Server {
    pub fn bind(options: Options, token: Token) -> Result<Self> {
        let listen = options.listen;
        if !(cfg!(feature = "tls") || options.allow_plain || listen.ip().is_loopback()) {
            return Err(broken(format!(
                "this build has no TLS, so it will not listen on {listen}; use `openadapt-flow relay`, forward the \
                 loopback port with SSH, or pass --allow-plain on a network that you trust"
            )));
        }
        Ok(Self {
            listener: TcpListener::bind(listen).map_err(|why| {
                broken(format!("cannot listen on {listen}: {why}; choose another --listen"))
            })?,
            token,
            options,
            #[cfg(feature = "tls")]
            tls: super::tls::Acceptor::new().map_err(|why| broken(format!("cannot set up TLS: {why}")))?,
            is_driven: Mutex::new(false),
            freed: Condvar::new(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap_or(self.options.listen)
    }

    /// Each driver gets a desk of its own from `open`, so listening ends when it leaves.
    /// `tell` is given a line when one comes or goes; no line holds a value or the token.
    pub fn serve(&self, open: impl Fn() -> Result<Box<dyn Desk>> + Sync, tell: impl Fn(&str) + Sync) -> ! {
        let (open, tell) = (&open, &tell);
        let mut strangers: Vec<Weak<TcpStream>> = Vec::new();
        thread::scope(|scope| {
            loop {
                let accepted =
                    self.listener.accept().and_then(|(socket, peer)| Ok((socket.try_clone()?, socket, peer)));
                let Ok((handle, socket, peer)) = accepted else {
                    // Out of file handles, which only time gives back.
                    thread::sleep(Duration::from_millis(100));
                    continue;
                };
                strangers.retain(|stranger| stranger.strong_count() > 0);
                if strangers.len() >= MAX_STRANGERS
                    && let Some(oldest) = strangers.remove(0).upgrade()
                {
                    let _ = oldest.shutdown(Shutdown::Both);
                }
                let stranger = Arc::new(handle);
                strangers.push(Arc::downgrade(&stranger));
                let _ = thread::Builder::new().spawn_scoped(scope, move || {
                    let greeted = self.greet(socket, peer);
                    drop(stranger);
                    if let Ok((wire, proof)) = greeted {
                        self.lend(wire, proof, open, &|what| tell(&format!("{peer} {what}")));
                    }
                });
            }
        })
    }

    /// Returns our own proof, once the driver has given its.
    fn greet(&self, socket: TcpStream, peer: SocketAddr) -> io::Result<(Wire, Vec<u8>)> {
        let socket = Timed::new(socket)?;
        #[cfg(feature = "tls")]
        let mut wire = if socket.opens_with_tls()? { self.tls.accept(socket)? } else { Wire::plain(socket) };
        #[cfg(not(feature = "tls"))]
        let mut wire = Wire::plain(socket);
        let (protocol, driver_nonce) = (wire.get(MAX_GREETING)?, wire.get(MAX_GREETING)?);
        if protocol != wire::PROTOCOL {
            return refuse(wire, "it is of another release; install the same one on both computers");
        }
        if wire.channel.is_empty() && !(self.options.allow_plain || peer.ip().to_canonical().is_loopback()) {
            return refuse(
                wire,
                "it needs TLS; leave plain:// out of the address, or start it with --allow-plain",
            );
        }
        let relay_nonce = random()?;
        wire.put_json(&Result::Ok(relay_nonce))?;
        let proof = wire.get(MAX_GREETING)?;
        let challenge =
            Challenge { driver_nonce: &driver_nonce, relay_nonce: &relay_nonce, channel: &wire.channel };
        if !self.token.accepts(Prover::Driver, &challenge, &proof) {
            return refuse(
                wire,
                &format!("the token is not its own; set the same {TOKEN_VARIABLE} on both computers"),
            );
        }
        let proof = self.token.prove(Prover::Relay, &challenge);
        Ok((wire, proof))
    }

    fn lend(
        &self,
        mut wire: Wire,
        proof: Vec<u8>,
        open: &dyn Fn() -> Result<Box<dyn Desk>>,
        tell: &dyn Fn(&str),
    ) {
        let opened = self.seat().and_then(|seat| Ok((seat, open()?)));
        wire.allow(wire::REPLY_TIME);
        // In this order, the desk is closed before the seat is given back.
        let (_seat, mut desk) = match opened {
            Ok(opened) => opened,
            Err(why) => {
                tell(&format!("was turned away: {why}"));
                return drop(wire.put_json(&Result::<()>::Err(why)));
            }
        };
        if !self.options.apps.is_empty() {
            desk = Box::new(OneApp { desk, names: self.options.apps.clone() });
        }
        tell("is driving");
        let mut exchange = wire.put_json(&Result::Ok(proof));
        while exchange.is_ok() {
            wire.allow(wire::SILENCE);
            exchange = wire.get_json(wire::MAX_CALL).and_then(|call| answer(&mut wire, &mut *desk, call));
        }
        tell("has left");
    }

    fn seat(&self) -> Result<Seat<'_>> {
        let is_driven = self.is_driven.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_timeout_while(is_driven, HANDOVER, |is_driven| *is_driven);
        let (mut is_driven, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *is_driven, true) {
            return Err(broken("another run or recording is driving its desktop; wait for that to end"));
        }
        Ok(Seat(self))
    }
}

fn refuse<T>(mut wire: Wire, why: &str) -> io::Result<T> {
    wire.put_json(&Result::<()>::Err(broken(why)))?;
    Err(io::ErrorKind::PermissionDenied.into())
}

fn answer(wire: &mut Wire, desk: &mut dyn Desk, call: Call) -> io::Result<()> {
    match call {
        Call::Ping => reply(wire, Ok(())),
        Call::Windows => reply(wire, desk.windows()),
        Call::FocusedWindow => reply(wire, desk.focused_window()),
        Call::WindowAt(point) => reply(wire, desk.window_at(point)),
        Call::Raise(window) => reply(wire, desk.raise(window)),
        Call::Capture(area) => capture(wire, desk, area),
        Call::Read(windows) => reply(wire, desk.read(&windows)),
        Call::Perform(element, deed) => reply(wire, desk.perform(element, &deed)),
        Call::Send(to, stroke) => reply(wire, desk.send(&to, &stroke)),
        Call::Clipboard => reply(wire, desk.clipboard()),
        Call::SetClipboard(text) => reply(wire, desk.set_clipboard(&text)),
        Call::Listen(process) => reply(wire, desk.listen(process)),
        Call::Heard(limit) => reply(wire, desk.heard(limit.min(wire::MAX_LISTEN))),
    }
}

fn capture(wire: &mut Wire, desk: &mut dyn Desk, area: Rect) -> io::Result<()> {
    if u64::from(area.width) * u64::from(area.height) > wire::MAX_PIXELS {
        return reply::<()>(
            wire,
            Err(broken("the relay captures 40 million pixels at most; use a smaller window")),
        );
    }
    match desk.capture(area) {
        Ok(frame) => reply(wire, Ok(frame.rect)).and_then(|()| wire.put(&frame.rgb)),
        Err(why) => reply::<()>(wire, Err(why)),
    }
}

fn reply<T: Serialize>(wire: &mut Wire, result: Result<T>) -> io::Result<()> {
    wire.allow(wire::REPLY_TIME);
    match serde_json::to_vec(&result)? {
        bytes if bytes.len() <= wire::MAX_REPLY => wire.put(&bytes),
        _ => wire.put_json(&Result::<()>::Err(broken(
            "the window holds more than the 32 MiB that the relay carries",
        ))),
    }
}

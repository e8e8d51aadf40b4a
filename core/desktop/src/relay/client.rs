//! The desktop behind a relay.

use super::token::{Challenge, Prover, Token, random};
use super::wire::{self, Call, MAX_GREETING, Timed, Wire, in_words};
use super::{DEFAULT_PORT, broken};
use crate::{Deed, Desk, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use oaf_model::screen::Uid;
use serde::de::DeserializeOwned;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const HEARTBEAT: Duration = Duration::from_secs(4);
const TIME_PER_BYTE_TYPED: Duration = Duration::from_millis(50);

pub struct Client {
    line: Arc<Line>,
    /// Dropping it ends the heartbeat, which keeps the desktop ours while a person is asked.
    _alive: mpsc::Sender<()>,
}

/// The connection, or the reason why it is lost for good.
struct Line(Mutex<Result<Wire>>);

impl Line {
    fn exchange<T>(&self, call: &Call, hear: impl FnOnce(&mut Wire) -> io::Result<Result<T>>) -> Result<T> {
        let bytes = serde_json::to_vec(call).ok().filter(|bytes| bytes.len() <= wire::MAX_CALL);
        let bytes = bytes.ok_or_else(|| broken("the relay takes 1 MiB of text at most"))?;
        let mut line = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let wire = line.as_mut().map_err(|why| why.clone())?;
        let typed = if let Call::Send(_, Stroke::Text(text)) = call { text.len() as u32 } else { 0 };
        wire.allow(wire::REPLY_TIME + TIME_PER_BYTE_TYPED * typed);
        wire.put(&bytes).and_then(|()| hear(wire)).unwrap_or_else(|why| {
            // The call may have been carried out, so this is never `Missed`.
            let lost = broken(format!("the connection to the relay was lost: {}", in_words(&why)));
            *line = Err(lost.clone());
            Err(lost)
        })
    }

    fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.exchange(&call, |wire| wire.get_json(wire::MAX_REPLY))
    }
}

impl Client {
    /// `url` is `HOST[:PORT]`, perhaps after `http://`, and then TLS is used unless the host is this computer.
    /// After `https://` it is always used, and after `plain://` never.
    pub fn connect(url: &str, token: &Token) -> Result<Self> {
        let (wants_tls, host, port) = split(url).ok_or_else(|| {
            broken("the relay's address must be HOST:PORT, perhaps after http://, https:// or plain://, and no more")
        })?;
        let failed = |why: String| broken(format!("the relay at {url} cannot be used: {why}"));
        oaf_outbound::resolve(host, port).map_err(|why| failed(why.0))?;
        let (socket, address) = dial(host, port).map_err(|why| {
            failed(format!("{}; start `openadapt-flow relay` on that computer", in_words(&why)))
        })?;
        let tls = wants_tls.unwrap_or(!address.ip().to_canonical().is_loopback());
        let greeted = Timed::new(socket).and_then(|socket| greet(cover(socket, address, tls)?, token));
        let wire = greeted.map_err(|why| failed(in_words(&why)))?;
        let line = Arc::new(Line(Mutex::new(Ok(wire))));
        let (alive, dropped) = mpsc::channel();
        let beating = Arc::clone(&line);
        let beat = move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout)
                && beating.call::<()>(Call::Ping).is_ok()
            {}
        };
        std::thread::Builder::new().spawn(beat).map_err(|why| failed(why.to_string()))?;
        Ok(Self { line, _alive: alive })
    }
}

fn split(url: &str) -> Option<(Option<bool>, &str, u16)> {
    let (wants_tls, rest) = match url.split_once("://").unwrap_or(("http", url)) {
        ("http", rest) => (None, rest),
        ("https", rest) => (Some(true), rest),
        ("plain", rest) => (Some(false), rest),
        _ => return None,
    };
    let rest = rest.trim_end_matches('/');
    let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (rest, DEFAULT_PORT),
    };
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let host =
        bracketed.filter(|host| host.parse::<std::net::Ipv6Addr>().is_ok()).or(is_name.then_some(host))?;
    Some((wants_tls, host, port))
}

fn dial(host: &str, port: u16) -> io::Result<(TcpStream, SocketAddr)> {
    let mut failure = io::ErrorKind::NotFound.into();
    for address in oaf_outbound::addresses(host, port)?.into_iter().take(4) {
        match TcpStream::connect_timeout(&address, wire::GREETING_TIME) {
            Ok(socket) => return Ok((socket, address)),
            Err(why) => failure = why,
        }
    }
    Err(failure)
}

fn cover(socket: Timed, address: SocketAddr, tls: bool) -> io::Result<Wire> {
    if !tls {
        return Ok(Wire::plain(socket));
    }
    #[cfg(feature = "tls")]
    return super::tls::connect(socket, address.ip()).map_err(|why| {
        io::Error::other(format!(
            "no TLS session came about ({}); run `openadapt-flow relay` there",
            in_words(&why)
        ))
    });
    #[cfg(not(feature = "tls"))]
    Err(io::Error::other(format!("this build has no TLS; forward {address} to a loopback port with SSH")))
}

fn greet(mut wire: Wire, token: &Token) -> io::Result<Wire> {
    // Until the relay has given its proof these are a stranger's words, bound for a terminal.
    let hear = |wire: &mut Wire| {
        let heard = wire.get_json::<Result<Vec<u8>>>(4 * MAX_GREETING)?;
        heard.map_err(|why| io::Error::other(why.to_string().replace(char::is_control, " ")))
    };
    let (driver_nonce, channel) = (random()?, wire.channel.clone());
    wire.put(wire::PROTOCOL)?;
    wire.put(&driver_nonce)?;
    let relay_nonce = hear(&mut wire)?;
    let challenge = Challenge { driver_nonce: &driver_nonce, relay_nonce: &relay_nonce, channel: &channel };
    wire.put(&token.prove(Prover::Driver, &challenge))?;
    // The relay now opens its desktop.
    wire.allow(wire::REPLY_TIME);
    if !token.accepts(Prover::Relay, &challenge, &hear(&mut wire)?) {
        return Err(io::Error::other("it does not hold the token, so it is not your relay"));
    }
    Ok(wire)
}

impl Desk for Client {
    fn windows(&mut self) -> Result<Vec<Window>> {
        self.line.call(Call::Windows)
    }

    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        self.line.call(Call::FocusedWindow)
    }

    fn window_at(&mut self, point: Point) -> Result<Option<WindowId>> {
        self.line.call(Call::WindowAt(point))
    }

    fn raise(&mut self, window: WindowId) -> Result<()> {
        self.line.call(Call::Raise(window))
    }

    fn capture(&mut self, area: Rect) -> Result<Frame> {
        self.line.exchange(&Call::Capture(area), |wire| {
            let rect = match wire.get_json::<Result<Rect>>(wire::MAX_REPLY)? {
                Ok(rect) => rect,
                Err(why) => return Ok(Err(why)),
            };
            let pixels = u64::from(rect.width) * u64::from(rect.height);
            let rgb = wire.get(3 * pixels.min(wire::MAX_PIXELS) as usize)?;
            let is_whole = pixels.checked_mul(3) == Some(rgb.len() as u64);
            if is_whole { Ok(Ok(Frame { rect, rgb })) } else { Err(io::ErrorKind::InvalidData.into()) }
        })
    }

    fn read(&mut self, windows: &[Window]) -> Result<View> {
        let view: View = self.line.call(Call::Read(windows.to_vec()))?;
        let is_a_tree = view.screen.nodes.iter().enumerate().all(|(index, node)| node.parent < index.max(1));
        if is_a_tree { Ok(view) } else { Err(broken("the relay sent a reading that is not a tree")) }
    }

    fn perform(&mut self, element: Uid, deed: &Deed) -> Result<bool> {
        self.line.call(Call::Perform(element, deed.clone()))
    }

    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        self.line.call(Call::Send(to.clone(), stroke.clone()))
    }

    fn clipboard(&mut self) -> Result<Option<String>> {
        self.line.call(Call::Clipboard)
    }

    fn set_clipboard(&mut self, text: &str) -> Result<()> {
        self.line.call(Call::SetClipboard(text.to_owned()))
    }

    fn listen(&mut self, process: u32) -> Result<()> {
        self.line.call(Call::Listen(process))
    }

    fn heard(&mut self, limit: Duration) -> Result<Option<Heard>> {
        let began = Instant::now();
        loop {
            let left = limit.saturating_sub(began.elapsed());
            let heard: Option<Heard> = self.line.call(Call::Heard(left))?;
            if heard.is_some() || left <= wire::MAX_LISTEN {
                return Ok(heard);
            }
        }
    }
}

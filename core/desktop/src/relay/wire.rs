//! Messages on one connection, each with a limit on its size and a deadline.

use crate::{Deed, Point, Rect, Stroke, Window, WindowId};
use oaf_model::screen::Uid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// The driver's first message, which its nonce follows. The number changes with any change to [`Call`].
pub const PROTOCOL: &[u8] = b"openadapt-relay/1";
pub const MAX_GREETING: usize = 1 << 10;
pub const MAX_CALL: usize = 1 << 20;
pub const MAX_REPLY: usize = 32 << 20;
/// A little more than an 8K screen.
pub const MAX_PIXELS: u64 = 40_000_000;
pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// A driver that is silent for so long loses the desktop, so an input that was held up is never given.
pub const SILENCE: Duration = Duration::from_secs(20);
pub const REPLY_TIME: Duration = Duration::from_secs(60);
pub const MAX_LISTEN: Duration = Duration::from_secs(10);

/// The reply is the `Result` of the method of that name. A capture's is its `Rect`, then a message of pixels.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Ping,
    Windows,
    FocusedWindow,
    WindowAt(Point),
    Raise(WindowId),
    Capture(Rect),
    Read(Vec<Window>),
    Perform(Uid, Deed),
    Send(Window, Stroke),
    Clipboard,
    SetClipboard(String),
    Listen(u32),
    Heard(Duration),
}

/// A socket whose deadline covers a whole exchange, however slowly the bytes drip.
pub struct Timed {
    socket: TcpStream,
    until: Instant,
}

impl Timed {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket, until: Instant::now() + GREETING_TIME })
    }

    #[cfg(feature = "tls")]
    pub fn opens_with_tls(&self) -> io::Result<bool> {
        const HANDSHAKE_RECORD: u8 = 22;
        let mut first = [0];
        self.socket.set_read_timeout(Some(self.left()?))?;
        self.socket.peek(&mut first).map(|_| first[0] == HANDSHAKE_RECORD)
    }

    fn left(&self) -> io::Result<Duration> {
        let left = self.until.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
    }
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(Some(self.left()?))?;
        self.socket.read(buffer)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(Some(self.left()?))?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}

/// The socket itself, or TLS over it.
pub trait Pipe: Read + Write + Send {
    fn timed(&mut self) -> &mut Timed;
}

impl Pipe for Timed {
    fn timed(&mut self) -> &mut Timed {
        self
    }
}

pub struct Wire {
    pub pipe: Box<dyn Pipe>,
    /// Unique to this TLS session; empty without TLS.
    pub channel: Vec<u8>,
}

impl Wire {
    pub fn plain(socket: Timed) -> Self {
        Self { pipe: Box::new(socket), channel: Vec::new() }
    }

    pub fn allow(&mut self, time: Duration) {
        self.pipe.timed().until = Instant::now() + time;
    }

    pub fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        self.pipe.write_all(&[&length.to_be_bytes(), bytes].concat())?;
        self.pipe.flush()
    }

    pub fn get(&mut self, limit: usize) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.pipe.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > limit {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length];
        self.pipe.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub fn put_json(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.put(&serde_json::to_vec(message)?)
    }

    /// The parser's own words are dropped, since they quote what was on the screen.
    pub fn get_json<T: DeserializeOwned>(&mut self, limit: usize) -> io::Result<T> {
        serde_json::from_slice(&self.get(limit)?).map_err(|_| ErrorKind::InvalidData.into())
    }
}

pub fn in_words(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => "it did not answer in time".to_owned(),
        ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
        ErrorKind::InvalidData => "it does not speak this release's relay protocol".to_owned(),
        _ => error.to_string(),
    }
}

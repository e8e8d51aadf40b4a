//! Just enough D-Bus to make method calls and hear signals. A reading is thousands of tiny ones, so they are sent
//! in batches, with no async runtime.

use super::display::PATIENCE;
use crate::{DeskError, Result};
use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Instant;

/// A bus refuses a client that waits for too many replies at once.
const BATCH: usize = 500;
const MOST_SIGNALS: usize = 64;
const MOST_MESSAGE_BYTES: usize = 1 << 24;

/// The bus name of a program, and the path of an object in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Object {
    pub owner: String,
    pub path: String,
}

impl Object {
    pub fn new(owner: &str, path: &str) -> Self {
        Self { owner: owner.to_owned(), path: path.to_owned() }
    }
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Text(&'a str),
    Int(i32),
    Uint(u32),
}

/// Names a call's reply until the next [`Bus::exchange`].
#[derive(Clone, Copy)]
pub struct Ticket(usize);

pub struct Replies(Vec<Option<Vec<u8>>>);

impl Replies {
    /// `None` if the call was refused.
    pub fn of(&self, ticket: Ticket) -> Option<Body<'_>> {
        Some(Body { bytes: self.0.get(ticket.0)?.as_ref()?, at: 0 })
    }
}

/// Reads values in the order of a reply's signature.
pub struct Body<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Body<'a> {
    fn take(&mut self, alignment: usize, count: usize) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(alignment);
        self.at = start.checked_add(count)?;
        self.bytes.get(start..self.at)
    }

    pub fn uint(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.take(4, 4)?.try_into().ok()?))
    }

    pub fn int(&mut self) -> Option<i32> {
        self.uint().map(u32::cast_signed)
    }

    pub fn text(&mut self) -> Option<String> {
        let length = self.uint()? as usize;
        Some(String::from_utf8_lossy(&self.take(1, length + 1)?[..length]).into_owned())
    }

    fn signature(&mut self) -> Option<&'a [u8]> {
        let length = usize::from(self.take(1, 1)?[0]);
        self.take(1, length + 1)?.get(..length)
    }

    /// Steps into a variant, such as a property's value.
    pub fn variant(mut self) -> Option<Self> {
        self.signature().map(|_| self)
    }

    pub fn object(&mut self) -> Option<Object> {
        self.take(8, 0)?;
        Some(Object { owner: self.text()?, path: self.text()? })
    }

    /// An array of structs.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let length = self.uint()? as usize;
        self.take(8, 0)?;
        let (end, mut items) = (self.at + length, Vec::new());
        while self.at < end {
            self.take(8, 0)?;
            items.push(item(self)?);
        }
        Some(items)
    }
}

fn pad(bytes: &mut Vec<u8>, alignment: usize) {
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
}

fn put_uint(bytes: &mut Vec<u8>, number: u32) {
    pad(bytes, 4);
    bytes.extend_from_slice(&number.to_le_bytes());
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    put_uint(bytes, text.len() as u32);
    bytes.extend_from_slice(text.as_bytes());
    bytes.push(0);
}

/// The sockets in an address such as `unix:path=/run/bus,guid=1f;unix:abstract=x`.
fn sockets(address: &str) -> impl Iterator<Item = SocketAddr> + '_ {
    let pairs = address.split(';').filter_map(|one| one.strip_prefix("unix:")).flat_map(|one| one.split(','));
    pairs.filter_map(|pair| {
        let (key, value) = pair.split_once('=')?;
        let name = percent_encoding::percent_decode_str(value).decode_utf8().ok()?;
        match key {
            "path" => SocketAddr::from_pathname(&*name).ok(),
            "abstract" => SocketAddr::from_abstract_name(&*name).ok(),
            _ => None,
        }
    })
}

pub struct Bus {
    socket: BufReader<UnixStream>,
    /// The serial number of the first call that is queued.
    serial: u32,
    queued: Vec<Vec<u8>>,
    /// The latest few, each with the object that sent it.
    signals: VecDeque<(Object, Vec<u8>)>,
}

impl Bus {
    pub fn join(address: &str) -> Option<Self> {
        let mut socket = sockets(address).find_map(|socket| UnixStream::connect_addr(&socket).ok())?;
        socket.set_read_timeout(Some(PATIENCE)).and(socket.set_write_timeout(Some(PATIENCE))).ok()?;
        // With no identity given, the bus goes by the socket's own.
        socket.write_all(b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n").ok()?;
        let mut socket = BufReader::with_capacity(1 << 16, socket);
        let mut lines = io::BufRead::lines(socket.by_ref().take(1024)).take(2);
        lines.find(|line| line.as_ref().is_ok_and(|line| line.starts_with("OK ")))?.ok()?;
        let mut bus = Self { socket, serial: 1, queued: Vec::new(), signals: VecDeque::new() };
        let hello = bus.call_the_bus("Hello", &[]);
        bus.exchange().ok()?.of(hello).map(|_| bus)
    }

    pub fn call_the_bus(&mut self, method: &str, args: &[Arg]) -> Ticket {
        const BUS: &str = "org.freedesktop.DBus";
        self.call(&Object::new(BUS, "/org/freedesktop/DBus"), BUS, method, args)
    }

    pub fn property(&mut self, of: &Object, interface: &str, name: &str) -> Ticket {
        self.call(of, "org.freedesktop.DBus.Properties", "Get", &[Arg::Text(interface), Arg::Text(name)])
    }

    /// Only queues it.
    pub fn call(&mut self, to: &Object, interface: &str, method: &str, args: &[Arg]) -> Ticket {
        let (mut body, mut signature) = (Vec::new(), Vec::new());
        for arg in args {
            let (kind, ()) = match *arg {
                Arg::Text(text) => (b's', put_text(&mut body, text)),
                Arg::Int(number) => (b'i', put_uint(&mut body, number.cast_unsigned())),
                Arg::Uint(number) => (b'u', put_uint(&mut body, number)),
            };
            signature.push(kind);
        }
        let mut message = Vec::with_capacity(256);
        message.extend_from_slice(&[b'l', 1, 0, 1]);
        for number in [body.len() as u32, self.serial + self.queued.len() as u32, 0] {
            put_uint(&mut message, number);
        }
        for (field, kind, text) in
            [(1, b'o', &*to.path), (2, b's', interface), (3, b's', method), (6, b's', &to.owner)]
        {
            message.extend_from_slice(&[field, 1, kind, 0]);
            put_text(&mut message, text);
            pad(&mut message, 8);
        }
        message.extend_from_slice(&[8, 1, b'g', 0, signature.len() as u8]);
        message.extend_from_slice(&signature);
        message.push(0);
        let fields_length = message.len() as u32 - 16;
        message[12..16].copy_from_slice(&fields_length.to_le_bytes());
        pad(&mut message, 8);
        message.append(&mut body);
        self.queued.push(message);
        Ticket(self.queued.len() - 1)
    }

    /// Sends what is queued, and waits for every reply.
    pub fn exchange(&mut self) -> Result<Replies> {
        let (calls, first) = (std::mem::take(&mut self.queued), self.serial);
        self.serial = first.checked_add(calls.len() as u32).filter(|serial| *serial < 1 << 31).unwrap_or(1);
        let mut replies = vec![None; calls.len()];
        for batch in calls.chunks(BATCH) {
            self.socket.get_mut().write_all(&batch.concat()).map_err(failed)?;
            let (mut awaited, start) = (batch.len(), Instant::now());
            while awaited > 0 {
                let (serial, body) = self.receive().map_err(failed)?;
                if let Some(reply) = serial.checked_sub(first).and_then(|at| replies.get_mut(at as usize)) {
                    (*reply, awaited) = (body, awaited - 1);
                } else if start.elapsed() > PATIENCE {
                    return Err(failed(io::ErrorKind::TimedOut.into()));
                }
            }
        }
        Ok(Replies(replies))
    }

    /// Those that came with the replies so far, newest first.
    pub fn signals(&self) -> impl Iterator<Item = (&Object, Body<'_>)> {
        self.signals.iter().map(|(sender, bytes)| (sender, Body { bytes, at: 0 }))
    }

    /// The serial number that the next message answers, or zero, and its body unless it is an error.
    fn receive(&mut self) -> io::Result<(u32, Option<Vec<u8>>)> {
        const METHOD_RETURN: u8 = 2;
        const SIGNAL: u8 = 4;
        let mut start = [0; 16];
        self.socket.read_exact(&mut start)?;
        let length = |at: usize| Body { bytes: &start, at }.uint().unwrap_or(0) as usize;
        if start[0] != b'l' || length(4).max(length(12)) > MOST_MESSAGE_BYTES {
            return Err(io::Error::other("a reply is over 16 MiB, or big-endian"));
        }
        let (mut fields, mut body) = (vec![0; length(12).next_multiple_of(8)], vec![0; length(4)]);
        self.socket.read_exact(&mut fields)?;
        self.socket.read_exact(&mut body)?;
        let (serial, sender) = header(Body { bytes: &fields, at: 0 });
        if start[1] == SIGNAL {
            self.signals.push_front((sender, std::mem::take(&mut body)));
            self.signals.truncate(MOST_SIGNALS);
        }
        Ok((serial, (start[1] == METHOD_RETURN).then_some(body)))
    }
}

/// The serial number that a message answers, and its sender.
fn header(mut fields: Body) -> (u32, Object) {
    const PATH: u8 = 1;
    const REPLY_SERIAL: u8 = 5;
    const SENDER: u8 = 7;
    let (mut serial, mut sender) = (0, Object::default());
    let mut read_one = || {
        match (fields.take(8, 1)?[0], fields.signature()?) {
            (PATH, _) => sender.path = fields.text()?,
            (REPLY_SERIAL, _) => serial = fields.uint()?,
            (SENDER, _) => sender.owner = fields.text()?,
            (_, b"u") => _ = fields.uint()?,
            (_, b"g") => _ = fields.signature()?,
            _ => _ = fields.text()?,
        }
        Some(())
    };
    while read_one().is_some() {}
    (serial, sender)
}

fn failed(error: io::Error) -> DeskError {
    DeskError::Broken(match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
            format!("the app has not answered for {} s", PATIENCE.as_secs())
        }
        _ => format!("the accessibility bus failed: {error}"),
    })
}

//! A connection to the X server on which no wait is endless, and the pixels that it shows.

use crate::{DeskError, Frame, Rect, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use x11rb::connection::Connection;
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat, ImageOrder};
use x11rb::reexports::x11rb_protocol::parse_display::{ConnectAddress, parse_display};
use x11rb::reexports::x11rb_protocol::xauth::{Family, get_auth};
use x11rb::rust_connection::{DefaultStream, PollMode, RustConnection, Stream};
use x11rb::utils::RawFdContainer;

pub const PATIENCE: Duration = Duration::from_secs(15);

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS, CLIPBOARD, INCR, TARGETS, TIMESTAMP, UTF8_STRING, WM_STATE,
        _NET_ACTIVE_WINDOW, _NET_WM_NAME, _NET_WM_PID,
    }
}

pub struct TimedStream {
    stream: DefaultStream,
    limit: Option<Timespec>,
}

impl Stream for TimedStream {
    fn poll(&self, mode: PollMode) -> io::Result<()> {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, mode.readable());
        flags.set(PollFlags::OUT, mode.writable());
        match rustix::event::poll(&mut [PollFd::new(&self.stream, flags)], self.limit.as_ref()) {
            Ok(0) => Err(io::ErrorKind::TimedOut.into()),
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn read(&self, buffer: &mut [u8], files: &mut Vec<RawFdContainer>) -> io::Result<usize> {
        self.stream.read(buffer, files)
    }

    fn write(&self, buffer: &[u8], files: &mut Vec<RawFdContainer>) -> io::Result<usize> {
        self.stream.write(buffer, files)
    }
}

/// Ends a thread that waits on a connection, when dropped.
pub struct HangUp(UnixStream);

impl Drop for HangUp {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

/// A socket, with the family and address by which `XAUTHORITY` knows its server.
type Connected = (DefaultStream, (Family, Vec<u8>));

fn connect(address: &ConnectAddress<'_>) -> oaf_outbound::Result<Option<Connected>> {
    let allowed = match *address {
        ConnectAddress::Hostname(host, port) => oaf_outbound::resolve(host, port)?,
        _ => None,
    };
    let Some(allowed) = allowed else { return Ok(DefaultStream::connect(address).ok()) };
    Ok(allowed.iter().find_map(|one| {
        DefaultStream::connect(&ConnectAddress::Hostname(&one.ip().to_string(), one.port())).ok()
    }))
}

pub struct Display {
    pub x: RustConnection<TimedStream>,
    pub root: u32,
    pub atoms: Atoms,
}

impl Display {
    /// With no limit, only a [`HangUp`] ends a wait.
    pub fn open(limit: Option<Duration>) -> Result<Self> {
        let name = std::env::var("DISPLAY").unwrap_or_default();
        let closed = |why: &dyn std::fmt::Display| {
            DeskError::Broken(format!(
                "the display {name} cannot be opened ({why}): check DISPLAY and XAUTHORITY"
            ))
        };
        let parsed = parse_display(Some(&name)).map_err(|error| closed(&error))?;
        let mut found = None;
        for address in parsed.connect_instruction() {
            if found.is_none() {
                found = connect(&address).map_err(|why| closed(&why))?;
            }
        }
        let (stream, (family, address)) = found.ok_or_else(|| closed(&"no X server answers there"))?;
        let (method, secret) = get_auth(family, &address, parsed.display).ok().flatten().unwrap_or_default();
        let stream = TimedStream { stream, limit: limit.and_then(|limit| limit.try_into().ok()) };
        let screen = usize::from(parsed.screen);
        let x = RustConnection::connect_to_stream_with_auth_info(stream, screen, method, secret)
            .map_err(|error| closed(&error))?;
        let (root, atoms) = (x.setup().roots[screen].root, Atoms::new(&x)?.reply()?);
        Ok(Self { x, root, atoms })
    }

    pub fn hang_up(&self) -> Result<HangUp> {
        let socket = self.x.stream().stream.as_fd().try_clone_to_owned().map_err(lost)?;
        Ok(HangUp(socket.into()))
    }

    /// Waits until the server has done all that was asked.
    pub fn sync(&self) -> Result<()> {
        self.x.get_input_focus()?.reply()?;
        Ok(())
    }

    /// What lies off the screen is black.
    pub fn capture(&self, area: Rect) -> Result<Frame> {
        const MOST_PIXELS: u64 = 1 << 27;
        let size = self.x.get_geometry(self.root)?.reply()?;
        let seen = area.within(Rect { x: 0, y: 0, width: size.width.into(), height: size.height.into() });
        if seen.is_empty() || u64::from(area.width) * u64::from(area.height) > MOST_PIXELS {
            return Err(DeskError::Missed("the window is not on the screen".to_owned()));
        }
        let (x, y, width, height) = (seen.x as i16, seen.y as i16, seen.width as u16, seen.height as u16);
        let image = self.x.get_image(ImageFormat::Z_PIXMAP, self.root, x, y, width, height, !0)?.reply()?;
        let is_bgrx = [24, 32].contains(&image.depth)
            && self.x.setup().image_byte_order == ImageOrder::LSB_FIRST
            && image.data.len() == usize::from(width) * usize::from(height) * 4;
        if !is_bgrx {
            return Err(DeskError::Broken("the display must have 24-bit colour".to_owned()));
        }
        let stride = area.width as usize * 3;
        let mut rgb = vec![0; stride * area.height as usize];
        let rows = rgb.chunks_exact_mut(stride).skip(seen.y.abs_diff(area.y) as usize);
        let left = seen.x.abs_diff(area.x) as usize * 3;
        for (row, source) in rows.zip(image.data.chunks_exact(usize::from(width) * 4)) {
            let pixels = row[left..].as_chunks_mut::<3>().0;
            for (pixel, &[blue, green, red, _]) in pixels.iter_mut().zip(source.as_chunks::<4>().0) {
                *pixel = [red, green, blue];
            }
        }
        Ok(Frame { rect: area, rgb })
    }
}

/// `None` if the server refused, as it does for a window that has just gone.
pub fn unless_gone<T>(reply: std::result::Result<T, ReplyError>) -> Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        Err(ReplyError::X11Error(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn lost(error: impl std::fmt::Display) -> DeskError {
    DeskError::Broken(format!("the X server failed: {error}"))
}

impl From<ConnectionError> for DeskError {
    fn from(error: ConnectionError) -> Self {
        lost(error)
    }
}

impl From<ReplyError> for DeskError {
    fn from(error: ReplyError) -> Self {
        lost(error)
    }
}

impl From<ReplyOrIdError> for DeskError {
    fn from(error: ReplyOrIdError) -> Self {
        lost(error)
    }
}

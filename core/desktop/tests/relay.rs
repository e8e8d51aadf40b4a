//! The relay's own rules, over real sockets and around a desktop that only keeps what it is sent.

use oaf_desktop::relay::{Client, Options, Server, Token};
use oaf_desktop::{Deed, Desk, DeskError, Frame, Heard, Point, Rect, Result, Stroke, View, Window, WindowId};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

struct Kept(Sender<Stroke>);

fn window(id: WindowId, app: &str, x: i32) -> Window {
    let rect = Rect { x, y: 0, width: 2, height: 1 };
    Window { id, process: id as u32, app_names: vec![app.to_owned()], rect, ..Window::default() }
}

impl Desk for Kept {
    fn windows(&mut self) -> Result<Vec<Window>> {
        Ok(vec![window(1, "Books.exe", 0), window(2, "mail", 1)])
    }
    fn focused_window(&mut self) -> Result<Option<WindowId>> {
        Ok(Some(2))
    }
    fn window_at(&mut self, _: Point) -> Result<Option<WindowId>> {
        Ok(None)
    }
    fn raise(&mut self, _: WindowId) -> Result<()> {
        Ok(())
    }
    fn capture(&mut self, rect: Rect) -> Result<Frame> {
        Ok(Frame { rect, rgb: vec![9; (3 * rect.width * rect.height) as usize] })
    }
    fn read(&mut self, _: &[Window]) -> Result<View> {
        Ok(View::default())
    }
    fn perform(&mut self, _: u32, _: &Deed) -> Result<bool> {
        Ok(false)
    }
    fn send(&mut self, to: &Window, stroke: &Stroke) -> Result<()> {
        oaf_desktop::would_reach(self, to, stroke)?;
        self.0.send(stroke.clone()).unwrap();
        assert_ne!(*stroke, typed("crash"), "the relay dies after this input, before its reply");
        Ok(())
    }
    fn clipboard(&mut self) -> Result<Option<String>> {
        Ok(Some("private".to_owned()))
    }
    fn set_clipboard(&mut self, _: &str) -> Result<()> {
        Ok(())
    }
    fn listen(&mut self, _: u32) -> Result<()> {
        Ok(())
    }
    fn heard(&mut self, _: Duration) -> Result<Option<Heard>> {
        Ok(None)
    }
}

fn typed(text: &str) -> Stroke {
    Stroke::Text(text.to_owned())
}

fn token(letter: &str) -> Token {
    Token::new(&letter.repeat(32)).unwrap()
}

fn relay(apps: &[&str]) -> (SocketAddr, Receiver<Stroke>) {
    let apps = apps.iter().map(|app| app.to_string()).collect();
    let options = Options { listen: "127.0.0.1:0".parse().unwrap(), apps, allow_plain: false };
    let server = Server::bind(options, token("a")).unwrap();
    let (address, (kept, given)) = (server.address(), mpsc::channel());
    std::thread::spawn(move || server.serve(|| Ok(Box::new(Kept(kept.clone()))), |_| ()));
    (address, given)
}

fn refusal(url: &str, token: &Token) -> String {
    Client::connect(url, token).err().expect("it connected").to_string()
}

#[test]
fn one_driver_with_the_token_drives_and_nobody_else() {
    let (address, given) = relay(&[]);
    let _idle: Vec<_> = (0..40).map(|_| TcpStream::connect(address).unwrap()).collect();
    let mut page = TcpStream::connect(address).unwrap();
    page.write_all(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert_eq!(page.read(&mut [0]).unwrap_or(0), 0, "HTTP gets no answer");
    for scheme in ["http", "https"].into_iter().take(if cfg!(feature = "tls") { 2 } else { 1 }) {
        let url = format!("{scheme}://{address}");
        assert!(refusal(&url, &token("b")).contains("token is not its own"));
        let mut driver = Client::connect(&url, &token("a")).unwrap();
        assert!(refusal(&url, &token("a")).contains("another run"));
        driver.send(&window(2, "mail", 1), &typed("Zoë")).unwrap();
        assert!(matches!(driver.send(&window(1, "books", 0), &typed("no")), Err(DeskError::Missed(_))));
        assert!(driver.capture(Rect { x: 0, y: 0, width: u32::MAX, height: u32::MAX }).is_err());
        assert_eq!(
            driver.capture(Rect { x: 0, y: 0, width: 900, height: 700 }).unwrap().rgb.len(),
            1_890_000
        );
        assert_eq!(given.try_iter().collect::<Vec<_>>(), [typed("Zoë")]);
    }
    assert!(!refusal(&format!("http://me:hunter2@{address}"), &token("a")).contains("hunter2"));
}

#[test]
fn an_input_whose_reply_is_lost_is_broken_and_given_once() {
    let (address, given) = relay(&[]);
    let mut driver = Client::connect(&address.to_string(), &token("a")).unwrap();
    for _ in 0..2 {
        assert!(matches!(driver.send(&window(2, "mail", 1), &typed("crash")), Err(DeskError::Broken(_))));
    }
    assert_eq!(given.try_iter().count(), 1);
    Client::connect(&address.to_string(), &token("a")).unwrap().windows().unwrap();
}

#[test]
fn a_relay_for_one_app_shows_and_drives_no_other() {
    let (address, given) = relay(&["books"]);
    let mut driver = Client::connect(&address.to_string(), &token("a")).unwrap();
    assert_eq!(driver.windows().unwrap(), [window(1, "Books.exe", 0)]);
    let (mail, as_its_menu) =
        (window(2, "books", 1), Window { is_popup: true, owner: Some(2), ..window(1, "books", 0) });
    assert!(driver.send(&mail, &typed("x")).is_err() && driver.send(&as_its_menu, &typed("x")).is_err());
    assert!(driver.read(&[mail]).is_err() && driver.raise(2).is_err());
    assert!(driver.listen(2).is_err() && driver.clipboard().is_err());
    let seen = driver.capture(Rect { x: -1, y: 0, width: 3, height: 1 }).unwrap();
    assert_eq!(seen.rgb, [0, 0, 0, 9, 9, 9, 0, 0, 0]);
    assert_eq!(given.try_iter().count(), 0);
}

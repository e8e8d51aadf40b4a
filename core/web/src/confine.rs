//! Holds a launched browser to no-outbound mode, below its pages.
//!
//! The browser can resolve no name and no address but 127.0.0.1, where our SOCKS proxy listens. So if the
//! proxy ends, or a managed policy replaces it, the browser reaches less and never more.

use crate::WebError;
use crate::transport::{block_on, spawn};
use oaf_outbound::Policy;
use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

/// These send UDP, or speak to a name server, with no proxy.
pub(crate) const DISABLED_FEATURES: &[&str] = &["DnsOverHttpsUpgrade", "WebRtcHideLocalIpsWithMdns"];

const SET_UP_LIMIT: Duration = Duration::from_secs(30);
/// A page that never stops trying must not fill the disk.
const MOST_LOGGED: usize = 1000;
const SUCCEEDED: u8 = 0;
const NOT_ALLOWED: u8 = 2;
const UNREACHABLE: u8 = 4;

type Logged = Arc<Mutex<HashSet<(String, u16)>>>;

/// Serves one browser, until dropped.
pub(crate) struct Proxy {
    port: u16,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    pub fn start(policy: &'static Policy) -> Result<Self, WebError> {
        let failed = |why: io::Error| WebError(format!("the browser could not be confined: {why}"));
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        let (stop, stopped) = oneshot::channel();
        let serving = async move {
            tokio::select! { _ = serve(listener, policy) => {}, _ = stopped => {} }
        };
        spawn(move || drop(block_on(serving)))?;
        Ok(Self { port, _stop: stop })
    }

    pub fn flags(&self) -> [String; 5] {
        [
            format!("--proxy-server=socks5://127.0.0.1:{}", self.port),
            // Left to itself, the browser would go straight to link-local addresses too.
            "--proxy-bypass-list=<-loopback>;127.0.0.1;localhost".into(),
            "--host-resolver-rules=MAP * ~NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost".into(),
            // The full browser knows the first, and its headless shell the second.
            "--webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
        ]
    }
}

async fn serve(listener: std::net::TcpListener, policy: &'static Policy) -> io::Result<()> {
    let (listener, logged) = (TcpListener::from_std(listener)?, Logged::default());
    loop {
        match listener.accept().await {
            Ok((browser, _)) => drop(tokio::spawn(carry(browser, policy, logged.clone()))),
            // Such as being out of descriptors, which passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn carry(mut browser: TcpStream, policy: &Policy, logged: Logged) -> io::Result<()> {
    let (host, port) = tokio::time::timeout(SET_UP_LIMIT, wanted(&mut browser)).await??;
    let reply = |code: u8| [5, code, 0, 1, 0, 0, 0, 0, 0, 0];
    let Some(found) = policy.find(&host) else {
        let is_news =
            logged.lock().is_ok_and(|mut all| all.len() < MOST_LOGGED && all.insert((host.clone(), port)));
        if is_news {
            policy.refuse("browser.connect", &host, Some(port));
        }
        return browser.write_all(&reply(NOT_ALLOWED)).await;
    };
    let addresses: Vec<_> =
        found.into_iter().map(|address| std::net::SocketAddr::new(address, port)).collect();
    let Ok(Ok(mut server)) = tokio::time::timeout(SET_UP_LIMIT, TcpStream::connect(&addresses[..])).await
    else {
        return browser.write_all(&reply(UNREACHABLE)).await;
    };
    browser.set_nodelay(true).and(server.set_nodelay(true))?;
    browser.write_all(&reply(SUCCEEDED)).await?;
    tokio::io::copy_bidirectional(&mut browser, &mut server).await.map(drop)
}

/// The host and port of a SOCKS 5 `CONNECT` (RFC 1928).
async fn wanted(browser: &mut TcpStream) -> io::Result<(String, u16)> {
    let unknown = || io::Error::from(io::ErrorKind::InvalidData);
    if browser.read_u8().await? != 5 {
        return Err(unknown());
    }
    let _ways_to_sign_in = counted(browser).await?;
    browser.write_all(&[5, 0]).await?;
    let host = match browser.read_u32().await?.to_be_bytes() {
        [5, 1, 0, 1] => Ipv4Addr::from(browser.read_u32().await?).to_string(),
        [5, 1, 0, 3] => String::from_utf8_lossy(&counted(browser).await?).into_owned(),
        [5, 1, 0, 4] => Ipv6Addr::from(browser.read_u128().await?).to_string(),
        _ => return Err(unknown()),
    };
    Ok((host, browser.read_u16().await?))
}

async fn counted(browser: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::from(browser.read_u8().await?)];
    browser.read_exact(&mut bytes).await?;
    Ok(bytes)
}

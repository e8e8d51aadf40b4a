//! Carries CDP messages over a pipe, a WebSocket or a host's relay, on threads of its own.

use crate::WebError;
use futures_util::{SinkExt, StreamExt};
use oaf_outbound::loopback;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use url::Url;

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// The most that Chromium itself will send.
const MOST_MESSAGE_BYTES: usize = 256 << 20;

/// How to reach a browser.
pub(crate) enum Link {
    #[cfg_attr(not(unix), allow(dead_code))]
    Pipe {
        from_browser: PipeReader,
        to_browser: PipeWriter,
    },
    /// The file in which a starting browser will name its port.
    #[cfg_attr(unix, allow(dead_code))]
    PortFile(PathBuf),
    Endpoint(String),
    Relay(crate::Relay),
}

/// Sends `outgoing` until it ends. `receive` gets each message in order, then `None` once.
pub(crate) fn run(
    link: Link,
    mut outgoing: UnboundedReceiver<String>,
    mut receive: impl FnMut(Option<&[u8]>) + Send + 'static,
) -> Result<(), WebError> {
    let (from_browser, mut to_browser) = match link {
        Link::Pipe { from_browser, to_browser } => (from_browser, to_browser),
        Link::PortFile(file) => return run_socket(async move { announced(&file).await }, outgoing, receive),
        Link::Endpoint(endpoint) => return run_socket(async { endpoint }, outgoing, receive),
        Link::Relay(relay) => {
            relay.connect(Box::new(receive));
            return spawn(move || {
                std::iter::from_fn(|| outgoing.blocking_recv()).for_each(|one| relay.send(&one))
            });
        }
    };
    spawn(move || {
        while let Some(message) = outgoing.blocking_recv() {
            if to_browser.write_all((message + "\0").as_bytes()).is_err() {
                break;
            }
        }
    })?;
    spawn(move || {
        let messages = BufReader::with_capacity(1 << 16, from_browser).split(0);
        messages.map_while(Result::ok).for_each(|message| receive(Some(&message)));
        receive(None);
    })
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), WebError> {
    let started = thread::Builder::new().name("oaf-web".into()).spawn(|| {
        #[cfg(unix)]
        crate::launch::block_sigpipe();
        work();
    });
    started.map(drop).map_err(|error| WebError(format!("no thread could be started: {error}")))
}

/// Only for threads of our own, so never inside a caller's runtime.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| error.to_string())?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}

/// A client that follows no redirect, tries nothing twice, and goes only where no-outbound mode lets it.
pub(crate) fn http_client(url: &Url) -> Result<reqwest::ClientBuilder, String> {
    // An error only says that a provider is installed already.
    #[allow(deprecated, reason = "the other provider needs a C toolchain of its own")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .referer(false)
        .http1_only()
        .http1_title_case_headers()
        .pool_max_idle_per_host(0);
    if let (Some(addresses), Some(host)) = (oaf_outbound::route(url).map_err(|why| why.0)?, url.host_str()) {
        builder = builder.no_proxy().resolve_to_addrs(host, &addresses);
        if url.scheme() == "http" {
            // Reading the system's certificates takes time, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
    }
    Ok(builder)
}

/// The innermost cause, which says more than "error sending request" and holds no address.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

fn run_socket(
    endpoint: impl Future<Output = String> + Send + 'static,
    mut outgoing: UnboundedReceiver<String>,
    mut receive: impl FnMut(Option<&[u8]>) + Send + 'static,
) -> Result<(), WebError> {
    let (connected, outcome) = mpsc::channel();
    let work = async move {
        let socket = tokio::time::timeout(CONNECT_LIMIT, async { connect(&endpoint.await).await }).await;
        let silent =
            |_| Err(WebError("the browser's debugging endpoint did not answer; restart the browser".into()));
        let (mut sink, mut stream) = match socket.unwrap_or_else(silent) {
            Ok(socket) => socket.split(),
            Err(error) => return drop(connected.send(Err(error))),
        };
        let _ = connected.send(Ok(()));
        let writing = async {
            while let Some(message) = outgoing.recv().await {
                sink.send(Message::text(message)).await.ok()?;
            }
            sink.close().await.ok()
        };
        let reading = async {
            while let Some(Ok(message)) = stream.next().await {
                if let Message::Text(text) = message {
                    receive(Some(text.as_bytes()));
                }
            }
        };
        tokio::select! { _ = writing => {}, () = reading => {} }
        receive(None);
    };
    spawn(move || drop(block_on(work)))?;
    outcome
        .recv()
        .unwrap_or_else(|_| Err(WebError("the connection to the browser could not be set up".into())))
}

/// The caller sets the deadline.
async fn announced(file: &Path) -> String {
    loop {
        if let Some((port, path)) = std::fs::read_to_string(file).unwrap_or_default().split_once('\n') {
            return format!("ws://127.0.0.1:{}{}", port.trim(), path.trim());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Refuses an endpoint that is not on this machine.
pub fn check_endpoint(endpoint: &str) -> Result<(Url, Vec<SocketAddr>), WebError> {
    let unusable = || {
        WebError(format!(
            "the browser endpoint {endpoint} is not an http:// or ws:// address on this machine; \
             give one such as http://127.0.0.1:9222"
        ))
    };
    let url = Url::parse(endpoint.trim()).map_err(|_| unusable())?;
    let addresses = loopback(&url).filter(|_| matches!(url.scheme(), "http" | "ws")).ok_or_else(unusable)?;
    Ok((url, addresses))
}

async fn connect(endpoint: &str) -> Result<WebSocketStream<TcpStream>, WebError> {
    let silent = |why: String| {
        WebError(format!(
            "no browser answered at {endpoint} ({why}); start it with --remote-debugging-port and a --user-data-dir"
        ))
    };
    let (mut url, addresses) = check_endpoint(endpoint)?;
    if url.scheme() == "http" || url.path() == "/" {
        // Only the path is taken from the answer, so it cannot send us to another host.
        let path = socket_path(url.clone()).await.map_err(silent)?;
        url.set_path(&path);
        let _ = url.set_scheme("ws");
    }
    let stream = TcpStream::connect(&addresses[..]).await.map_err(|error| silent(error.to_string()))?;
    let _ = stream.set_nodelay(true);
    let most = Some(MOST_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
    let socket = tokio_tungstenite::client_async_with_config(url.as_str(), stream, Some(config)).await;
    socket.map(|(socket, _)| socket).map_err(|error| silent(error.to_string()))
}

async fn socket_path(mut url: Url) -> Result<String, String> {
    let _ = url.set_scheme("http");
    url.set_path("/json/version");
    let client = http_client(&url)?.build().map_err(root_cause)?;
    let body = client.get(url).send().await.map_err(root_cause)?.bytes().await.map_err(root_cause)?;
    let version: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let socket = version["webSocketDebuggerUrl"].as_str().and_then(|socket| Url::parse(socket).ok());
    socket.map(|socket| socket.path().to_owned()).ok_or_else(|| "something else is listening there".into())
}

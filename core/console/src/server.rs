//! Connections and their limits. Each carries one request, which is answered on a thread of its own.

use crate::access::Door;
use crate::reply::{Reply, refuse};
use crate::{App, routes};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// For each address, so that the network cannot crowd out the computer's own page.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_BODY_BYTES: usize = 16 << 10;
/// For the handshake, the head and the body, each.
const READ_DEADLINE: Duration = Duration::from_secs(10);
const CONNECTION_DEADLINE: Duration = Duration::from_secs(60);

pub async fn listen(listener: TcpListener, door: Door, tls: Option<TlsAcceptor>, app: Arc<App>) {
    let (places, door) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), Arc::new(door));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which spinning would not cure.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let connection = connect(stream, tls.clone(), Arc::clone(&door), Arc::clone(&app));
        tokio::spawn(async move {
            let _ = timeout(CONNECTION_DEADLINE, connection).await;
            drop(place);
        });
    }
}

async fn connect(stream: TcpStream, tls: Option<TlsAcceptor>, door: Arc<Door>, app: Arc<App>) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return serve(stream, door, app).await };
    if let Ok(Ok(stream)) = timeout(READ_DEADLINE, tls.accept(stream)).await {
        serve(stream, door, app).await;
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, door: Arc<Door>, app: Arc<App>) {
    let service = service_fn(move |request| answer(request, Arc::clone(&door), Arc::clone(&app)));
    let mut http = http1::Builder::new();
    http.keep_alive(false)
        .max_buf_size(MAX_HEAD_BYTES)
        .timer(TokioTimer::new())
        .header_read_timeout(READ_DEADLINE);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(request: Request<Incoming>, door: Arc<Door>, app: Arc<App>) -> Result<Reply, Infallible> {
    let (head, body) = request.into_parts();
    let reply = match timeout(READ_DEADLINE, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => {
            tokio::task::spawn_blocking(move || routes::answer(&app, &door, &head, &body.to_bytes()))
                .await
                .unwrap_or_else(|_| Err(refuse(StatusCode::INTERNAL_SERVER_ERROR, "the console failed")))
        }
        Ok(Err(_)) => Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, "a request's body may have at most 16 KiB")),
        Err(_) => Err(refuse(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive")),
    };
    Ok(reply.unwrap_or_else(Reply::from))
}

//! Plain HTTP for direct requests: each on a fresh connection, with no retry and no redirect.

use crate::sender::{REPLY_LIMIT, not_sent};
use crate::transport::{block_on, http_client, root_cause, spawn};
use oaf_engine::direct::{Call, Reply, Transport};
use oaf_model::ledger::Delivery;
use std::sync::mpsc;
use std::time::Duration;
use url::{Origin, Url};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const MOST_REPLY_BYTES: usize = 16 << 20;

/// It keeps its client, since reading the system's certificates takes time, but never a connection.
#[derive(Default)]
pub struct Http(Option<(Origin, reqwest::Client)>);

impl Transport for Http {
    fn send(&mut self, call: &Call) -> Result<Reply, Delivery> {
        let unsent = |error| not_sent(&root_cause(error));
        let url = Url::parse(&call.url).map_err(|_| not_sent("its address cannot be read"))?;
        oaf_outbound::route(&url).map_err(|why| not_sent(&why.0))?;
        let client = match self.0.take().filter(|(origin, _)| *origin == url.origin()) {
            Some((_, client)) => client,
            None => {
                let builder = http_client(&url).map_err(|why| not_sent(&why))?;
                builder.connect_timeout(CONNECT_LIMIT).build().map_err(unsent)?
            }
        };
        self.0 = Some((url.origin(), client.clone()));
        let method = call.method.parse().map_err(|_| not_sent("its method is not valid"))?;
        let limit = call.limit.unwrap_or(REPLY_LIMIT);
        let mut request = client.request(method, url).timeout(limit);
        for (name, value) in &call.headers {
            request = request.header(name, value.as_bytes());
        }
        if !call.body.is_empty() || matches!(call.method.as_str(), "POST" | "PUT" | "PATCH") {
            request = request.header("content-length", call.body.len()).body(call.body.clone());
        }
        let request = request.build().map_err(unsent)?;
        // The caller may be inside a runtime of its own.
        let (tell, told) = mpsc::channel();
        spawn(move || drop(tell.send(block_on(exchange(client, request)))))
            .map_err(|why| not_sent(&why.0))?;
        let ended = told.recv_timeout(limit + CONNECT_LIMIT).map_err(|why| unknown(&why.to_string()))?;
        ended.map_err(|why| not_sent(&why))?
    }
}

async fn exchange(client: reqwest::Client, request: reqwest::Request) -> Result<Reply, Delivery> {
    let mut response = client.execute(request).await.map_err(|error| match error.is_connect() {
        true => not_sent(&root_cause(error)),
        false => unknown(&root_cause(error)),
    })?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| unknown(&root_cause(error)))? {
        body.extend_from_slice(&chunk);
        if body.len() > MOST_REPLY_BYTES {
            return Err(unknown("it is over 16 MiB"));
        }
    }
    let headers = response.headers().iter();
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    Ok(Reply { status: response.status().as_u16(), headers: headers.collect(), body })
}

fn unknown(why: &str) -> Delivery {
    Delivery::Unknown { why: format!("the save got no whole reply ({why})") }
}

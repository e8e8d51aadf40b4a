//! A desktop on another computer: [`Server`] lends any [`Desk`](crate::Desk), and [`Client`] is one.
//!
//! One TCP connection carries length-prefixed JSON, one call at a time. It is not HTTP, so no web
//! page can speak it. A connection is never made again and no call is repeated, so no input is given twice.

mod client;
mod command;
mod one_app;
mod server;
#[cfg(feature = "tls")]
mod tls;
mod token;
mod wire;

pub use client::Client;
pub use command::main;
pub use server::{Options, Server};
pub use token::{TOKEN_VARIABLE, Token};

const DEFAULT_PORT: u16 = 5001;

fn broken(why: impl Into<String>) -> crate::DeskError {
    crate::DeskError::Broken(why.into())
}

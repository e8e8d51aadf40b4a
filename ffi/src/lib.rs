//! The C ABI. It converts and delegates; `cbindgen.toml` states the conventions once.
//!
//! Read `boundary` first: every pointer is touched there, and every panic ends there.

#![allow(non_camel_case_types, reason = "the types are named for C")]
#![allow(clippy::missing_safety_doc, reason = "the header's conventions are every function's contract")]

mod boundary;
mod engine;
mod guard;
mod host;
mod record;
mod result;
mod run;
mod sigpipe;
mod status;
#[cfg(test)]
mod tests;
mod verify;

//! Every source that needs no server program.

mod config;
#[cfg(feature = "export")]
mod export;
#[cfg(feature = "fhir")]
mod fhir;
#[cfg(feature = "files")]
mod files;
mod graphql;
mod rest;
mod sqlite;
#[path = "../support/mod.rs"]
mod support;

//! The sources against real servers, each started on loopback in a temporary folder.
//! `scripts/install-servers.sh` installs the programs.

mod databases;
mod fhir;
mod programs;
#[path = "../support/mod.rs"]
mod support;

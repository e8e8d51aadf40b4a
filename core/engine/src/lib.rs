//! The decisions: compile, locate, identity, judge, and the life of a save.
//!
//! No socket, file or real clock is touched here; [`ports`] names what the adapters supply.
//! Read [`save`] first, then [`fence`] and [`judge`]. [`teach`] and [`compile`] make a program,
//! and [`run`] runs one.

pub mod anchored;
pub mod approval;
pub mod attend;
pub mod binding;
pub mod chain;
pub mod compile;
pub mod direct;
pub mod drawing;
pub mod fence;
pub mod first_run;
pub mod graph;
pub mod guard;
pub mod induce;
pub mod inputs;
pub mod judge;
pub mod lint;
mod names;
pub mod patch;
pub mod policy;
pub mod ports;
pub mod repair;
pub mod request;
pub mod run;
pub mod save;
pub mod screen;
pub mod sql_text;
pub mod teach;
pub mod text;
pub mod undo;
pub mod value;
pub mod variants;
pub mod verify;
pub mod widgets;
pub mod worklist;

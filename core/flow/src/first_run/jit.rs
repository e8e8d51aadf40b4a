//! A cache around a computer-use agent: it is called on a miss, and a program answers each hit. See `docs/jit.md`.
//!
//! The gate, the compiler, the canary and the signature are those of [`Compiler`](super::Compiler).

mod cache;
mod computer;
mod dialects;
mod draft;
mod op;
mod signature;

pub use cache::{Cache, Capture, JitResult, Lookup};
pub use computer::{Computer, Refused, Sight};
pub use dialects::{DIALECTS, translate};
pub use draft::{Actor, Draft};
pub use op::{Op, OpKind, Unsupported};
pub use signature::Signature;

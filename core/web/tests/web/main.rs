//! The browser adapter against a real Chromium. A save is judged by what the server received.

mod app;
mod attached;
mod process;
mod recording;
mod run;
mod saving;
mod screen;

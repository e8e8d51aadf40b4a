//! Turns the bytes of a file that a user brings into one of our formats.

//! Reads a window that shows only pixels, such as a remote desktop's.

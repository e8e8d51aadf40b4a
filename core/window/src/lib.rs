//! One bound window as a surface for the engine, and its recorder. The same for every system.

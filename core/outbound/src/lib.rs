//! No-outbound mode: the addresses that this process and its browser may reach.

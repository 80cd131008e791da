//! The built binary, through real sockets on loopback. Each step waits for a condition, never for time to pass.
#![cfg(test)]

// Public, because no test file uses all of it. The paths are for rustfmt, which would look one directory deeper.
#[path = "support"]
pub mod support {
    pub mod chat;
    pub mod client;
    pub mod net;
    pub mod process;
    pub mod upstream;
    pub mod wait;
}

mod proxy {
    mod access;
    mod breaks;
    mod cancellation;
    mod connections;
    mod failover;
    mod forwarding;
    mod healing;
    mod hedging;
    mod holding;
    mod keys;
    mod limits;
    mod outbound_proxy;
    mod privacy;
    mod reload;
    mod rig;
    mod routes;
    mod shutdown;
    mod slow_clients;
    mod start_up;
    mod stored;
    mod timeouts;
    mod uploads;
    mod websockets;
}

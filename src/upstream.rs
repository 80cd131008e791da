//! Connections to upstreams: dialling, TLS, pools and outbound proxies.

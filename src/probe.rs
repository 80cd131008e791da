//! Small requests on a timer to upstreams that have had no traffic.

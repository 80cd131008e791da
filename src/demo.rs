//! Simulated regions and their traffic.

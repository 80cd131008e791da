//! The router through its public interface.

//! The admin port: metrics, health, the live page and its JSON.

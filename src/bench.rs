//! A controlled comparison of endpoints.

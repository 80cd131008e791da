//! A simulated provider, for `demo` and tests.

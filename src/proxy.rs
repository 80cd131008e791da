//! The listener, the race of attempts and the body that taps.

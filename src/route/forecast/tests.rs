//! One forecaster, fed by hand.

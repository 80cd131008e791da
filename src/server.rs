//! The running process: listeners, workers, reloads and the drain.

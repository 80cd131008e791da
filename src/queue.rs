//! The bounded hand-over from request paths to a sink's thread.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Never blocks a producer and never wakes the consumer for an item: a wake-up per record would cost more than the
/// record. The consumer collects on its own timer instead.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    closing: Condvar,
    capacity: usize,
    dropped: AtomicU64,
}

struct State<T> {
    items: Vec<T>,
    closed: bool,
}

impl<T> Queue<T> {
    pub fn new(capacity: usize) -> Self {
        let state = Mutex::new(State { items: Vec::new(), closed: false });
        Self { state, closing: Condvar::new(), capacity, dropped: AtomicU64::new(0) }
    }

    /// Adds an item, or counts it as dropped if the queue is full or closed.
    pub fn push(&self, item: T) {
        let mut state = lock(&self.state);
        if state.closed || state.items.len() >= self.capacity {
            self.count_dropped(1);
        } else {
            state.items.push(item);
        }
    }

    /// Waits for `pause`, then takes what has gathered, which may be nothing. `None` once closed and empty.
    pub fn next_batch(&self, pause: Duration) -> Option<Vec<T>> {
        let waited = self.closing.wait_timeout_while(lock(&self.state), pause, |state| !state.closed);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let items = std::mem::take(&mut state.items);
        (!state.closed || !items.is_empty()).then_some(items)
    }

    /// Ends the consumer's wait at once. What is queued is still handed over.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.closing.notify_all();
    }

    /// For a consumer that took items and could not deliver them.
    pub fn count_dropped(&self, count: u64) {
        self.dropped.fetch_add(count, Ordering::Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}

/// Locks a mutex even if a holder panicked: one request's bug must not stop every later request.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_counts_what_it_drops() {
        let queue = Queue::new(2);
        (1..=5).for_each(|item| queue.push(item));
        assert_eq!((queue.next_batch(Duration::ZERO), queue.dropped()), (Some(vec![1, 2]), 3));
    }

    #[test]
    fn closing_hands_over_the_rest_without_waiting() {
        let queue = Queue::new(2);
        queue.push(1);
        queue.close();
        let forever = Duration::from_secs(3600);
        assert_eq!((queue.next_batch(forever), queue.next_batch(forever)), (Some(vec![1]), None));
    }
}

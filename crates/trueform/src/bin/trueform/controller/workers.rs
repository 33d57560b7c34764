//! How many root modules run at once, and which goes next.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

/// A run that has taken this long makes way for others.
const SLOW_AFTER: Duration = Duration::from_secs(10);

pub struct Workers {
    quick: Semaphore,
    slow: Semaphore,
    /// Periodic runs queue here first, so that an approval does not wait behind a thousand of them.
    periodic: Semaphore,
}

pub struct Worker<'w> {
    workers: &'w Workers,
    _permit: Option<SemaphorePermit<'w>>,
}

impl Workers {
    pub fn new(count: usize) -> Self {
        Self { quick: Semaphore::new(count), slow: Semaphore::new(count), periodic: Semaphore::new(1) }
    }

    /// `is_urgent` ends once the run is to pass the periodic ones.
    pub async fn take(&self, is_urgent: impl Future<Output = ()>) -> Worker<'_> {
        let _turn = tokio::select! {
            biased;
            () = is_urgent => None,
            turn = self.periodic.acquire() => turn.ok(),
        };
        Worker { workers: self, _permit: self.quick.acquire().await.ok() }
    }
}

impl Worker<'_> {
    /// To be polled beside its run.
    pub async fn make_way_if_slow(&mut self) {
        tokio::time::sleep(SLOW_AFTER).await;
        self._permit = self.workers.slow.acquire().await.ok();
    }
}

//! The providers' processes that plans share. They last only while plans overlap, which is when they save anything.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use trueform::SharedProviders;
use trueform_os::locked;

/// A process is not handed out for longer, since its login may expire.
const LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pools(Mutex<HashMap<String, (Weak<SharedProviders>, Instant)>>);

impl Pools {
    /// `key` stands for a namespace and an environment.
    pub fn join(&self, key: String) -> Arc<SharedProviders> {
        let mut all = locked(&self.0);
        all.retain(|_, (pool, made)| pool.strong_count() > 0 && made.elapsed() < LIFE);
        all.get(&key).and_then(|(pool, _)| pool.upgrade()).unwrap_or_else(|| {
            let pool = Arc::default();
            all.insert(key, (Arc::downgrade(&pool), Instant::now()));
            pool
        })
    }
}

//! Downloads side by side.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Enough to fill a line, and few enough not to be taken for abuse.
const AT_ONCE: usize = 8;

/// The results in the order of `items`, or else every error.
pub fn try_all<Item: Sync, Done: Send, Error: Send>(
    items: &[Item],
    work: impl Fn(&Item) -> Result<Done, Error> + Sync,
) -> Result<Vec<Done>, Vec<Error>> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < items.len());
    let worker = || std::iter::from_fn(take).map(|at| (at, work(&items[at]))).collect::<Vec<_>>();
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> = (1..items.len().min(AT_ONCE)).map(|_| scope.spawn(worker)).collect();
        let own = worker();
        let joined = others
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.flatten().chain(own).collect()
    });
    results.sort_by_key(|(at, _)| *at);
    let (mut done, mut errors) = (Vec::new(), Vec::new());
    results.into_iter().for_each(|(_, result)| result.map_or_else(|it| errors.push(it), |it| done.push(it)));
    if errors.is_empty() { Ok(done) } else { Err(errors) }
}

//! Bounded concurrency within one task.

use futures_util::{StreamExt, TryStreamExt, stream};

/// Runs futures a limited number at a time, on whatever executor polls it. The default limit is 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    limit: usize,
}

impl Default for Pool {
    fn default() -> Self {
        Self::new(16)
    }
}

impl Pool {
    /// A limit of 0 counts as 1.
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.max(1) }
    }

    /// The results in the order of `tasks`. A slow task holds up only its own slot.
    pub async fn run<F: Future>(self, tasks: impl IntoIterator<Item = F>) -> Vec<F::Output> {
        let tasks = tasks.into_iter().map(|task| async { Ok::<_, std::convert::Infallible>(task.await) });
        let Ok(results) = self.try_run(tasks).await;
        results
    }

    /// Like [`Pool::run`], but the first failure fails the whole run, and the other tasks are dropped.
    pub async fn try_run<T, E, F>(self, tasks: impl IntoIterator<Item = F>) -> Result<Vec<T>, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let numbered =
            tasks.into_iter().enumerate().map(|(index, task)| async move { Ok((index, task.await?)) });
        let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(self.limit).try_collect().await?;
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

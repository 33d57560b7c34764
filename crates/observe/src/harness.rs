//! From entities and an adapter to an observation.

use std::any::Any;
use std::cell::OnceCell;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::{Observation, Pool, Reading, Reason};

/// A declared resource.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entity<P = serde_json::Value> {
    /// Its key in an observation.
    pub name: String,
    /// Its declared type.
    pub type_name: String,
    /// Whatever the adapter needs to find it.
    pub props: P,
}

impl<P> Entity<P> {
    /// An entity from its three parts.
    pub fn new(name: impl Into<String>, type_name: impl Into<String>, props: P) -> Self {
        Self { name: name.into(), type_name: type_name.into(), props }
    }
}

/// What to do about a failure to bind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BindFailure {
    /// Mark every entity with this reason and detail.
    Unobserved(Reason, Option<String>),
    /// Fail with the original error. This is for refusals that the user must see, such as the wrong cluster.
    Rethrow,
}

/// How to look at one platform. Implement the methods with `async fn`.
pub trait Adapter {
    /// What declarations say about an entity.
    type Props;
    /// A connection to the platform.
    type Client;
    /// A failure to bind or read.
    type Error: Display;

    /// Connects, once per observation, by the same transport that applying uses.
    fn bind(&self) -> impl Future<Output = Result<Self::Client, Self::Error>>;

    /// Decides what a failed [`Adapter::bind`] means.
    fn classify_bind_failure(&self, error: &Self::Error) -> BindFailure;

    /// Looks at one entity. An error or panic makes that entity `read-failed`, and no other.
    fn read(
        &self,
        client: &Self::Client,
        entity: &Entity<Self::Props>,
    ) -> impl Future<Output = Result<Reading, Self::Error>>;

    /// Drives the reads, by default on [`Pool::default`]. One that is left unfinished is `read-failed`.
    fn run_reads(&self, reads: Vec<impl Future<Output = ()>>) -> impl Future<Output = ()> {
        Pool::default().run(reads).map(drop)
    }
}

/// Binds once and reads every entity concurrently.
///
/// # Errors
///
/// The bind error, if the adapter answers [`BindFailure::Rethrow`]. The caller shows it, and goes on with
/// [`Observation::mark_all`].
pub async fn observe<A: Adapter>(
    adapter: &A,
    entities: &[Entity<A::Props>],
) -> Result<Observation, A::Error> {
    let client = match adapter.bind().await {
        Ok(client) => client,
        Err(error) => {
            let BindFailure::Unobserved(reason, detail) = adapter.classify_bind_failure(&error) else {
                return Err(error);
            };
            let typed = entities.iter().map(|entity| (&*entity.name, Some(&*entity.type_name)));
            return Ok(Observation::mark_all(typed, reason, detail.as_deref()));
        }
    };
    let answers: Vec<OnceCell<Reading>> = entities.iter().map(|_| OnceCell::new()).collect();
    let reads = entities.iter().zip(&answers).map(|(entity, answer)| {
        read_contained(adapter, &client, entity).map(|reading| drop(answer.set(reading)))
    });
    adapter.run_reads(reads.collect()).await;

    let mut observation = Observation::default();
    for (entity, answer) in entities.iter().zip(answers) {
        let reading = answer.into_inner().unwrap_or_else(|| failed("the read was never finished"));
        observation.record(&entity.name, &entity.type_name, reading);
    }
    Ok(observation)
}

async fn read_contained<A: Adapter>(adapter: &A, client: &A::Client, entity: &Entity<A::Props>) -> Reading {
    match AssertUnwindSafe(async { adapter.read(client, entity).await }).catch_unwind().await {
        Ok(Ok(reading)) => reading,
        Ok(Err(error)) => failed(error),
        Err(panic) => failed(panic_message(&*panic)),
    }
}

fn failed(detail: impl Display) -> Reading {
    Reading::unobserved(Reason::ReadFailed).detail(detail.to_string())
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("the read panicked")
}

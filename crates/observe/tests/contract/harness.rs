use std::cell::Cell;
use std::task::Poll;

use futures_executor::block_on;
use serde_json::json;
use trueform_observe::{Adapter, BindFailure, Entity, Metadata, Pool, Reading, Reason, State, observe};

/// Counts the work in flight. Its `Cell`s also prove that nothing has to be `Send`.
#[derive(Default)]
struct Gauge {
    now: Cell<usize>,
    peak: Cell<usize>,
}

impl Gauge {
    async fn work(&self) {
        self.now.set(self.now.get() + 1);
        self.peak.set(self.peak.get().max(self.now.get()));
        let mut turns = 0..40;
        std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            if turns.next().is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        self.now.set(self.now.get() - 1);
    }
}

#[derive(Default)]
struct Platform {
    bind_error: Option<&'static str>,
    gauge: Gauge,
}

impl Adapter for Platform {
    type Props = ();
    type Client = ();
    type Error = &'static str;

    async fn bind(&self) -> Result<(), &'static str> {
        self.bind_error.map_or(Ok(()), Err)
    }

    fn classify_bind_failure(&self, error: &&'static str) -> BindFailure {
        match *error {
            "expired" => BindFailure::Unobserved(Reason::NoCredentials, Some("log in".into())),
            _ => BindFailure::Rethrow,
        }
    }

    async fn read(&self, (): &(), entity: &Entity<()>) -> Result<Reading, &'static str> {
        self.gauge.work().await;
        match &*entity.name {
            "fails" => Err("kubectl: command not found"),
            "panics" => panic!("out of range"),
            "gone" => Ok(Reading::absent().queried("/gone")),
            "foreign" => Ok(Reading::unobserved(Reason::Filtered).queried("/foreign")),
            _ => Ok(Reading::present(Metadata::new("t", "ok"))),
        }
    }
}

/// Runs reads one by one, and forgets the last.
struct OwnPool(Platform);

impl Adapter for OwnPool {
    type Props = ();
    type Client = ();
    type Error = &'static str;

    async fn bind(&self) -> Result<(), &'static str> {
        Ok(())
    }

    fn classify_bind_failure(&self, _: &&'static str) -> BindFailure {
        BindFailure::Rethrow
    }

    async fn read(&self, client: &(), entity: &Entity<()>) -> Result<Reading, &'static str> {
        self.0.read(client, entity).await
    }

    async fn run_reads(&self, mut reads: Vec<impl Future<Output = ()>>) {
        reads.pop();
        Pool::new(1).run(reads).await;
    }
}

fn entities(names: &[&str]) -> Vec<Entity<()>> {
    names.iter().map(|name| Entity::new(*name, "t", ())).collect()
}

#[test]
fn a_classified_bind_failure_reads_nothing_and_types_every_entry() {
    let platform = Platform { bind_error: Some("expired"), ..Platform::default() };
    let seen = block_on(observe(&platform, &entities(&["a", "b"]))).unwrap();
    let entry = json!({"reason": "no-credentials", "type": "t", "detail": "log in"});
    assert_eq!(json!(seen.unobserved()), json!({"a": entry, "b": entry}));
    assert_eq!(platform.gauge.peak.get(), 0);
}

#[test]
fn rethrow_passes_the_original_error_on() {
    let platform = Platform { bind_error: Some("wrong cluster"), ..Platform::default() };
    assert_eq!(block_on(observe(&platform, &entities(&["a"]))), Err("wrong cluster"));
}

#[test]
fn one_bad_read_of_a_hundred_spoils_only_itself() {
    for (bad, detail) in [("fails", "kubectl: command not found"), ("panics", "out of range")] {
        let mut all: Vec<_> = (0..99).map(|index| Entity::new(index.to_string(), "t", ())).collect();
        all.insert(50, Entity::new(bad, "t", ()));
        let platform = Platform::default();
        let seen = block_on(observe(&platform, &all)).unwrap();
        assert_eq!(seen.resources().len(), 99);
        assert_eq!(
            json!(seen.unobserved()),
            json!({bad: {"reason": "read-failed", "type": "t", "detail": detail}})
        );
        assert_eq!(platform.gauge.peak.get(), 16);
    }
}

#[test]
fn every_address_is_kept() {
    let seen = block_on(observe(&Platform::default(), &entities(&["gone", "foreign"]))).unwrap();
    let expected = json!({
        "observation": "v1",
        "resources": {},
        "unobserved": {"foreign": {"reason": "filtered", "type": "t", "queried": "/foreign"}},
        "queried": {"gone": "/gone", "foreign": "/foreign"},
    });
    assert_eq!(seen.to_json(), expected);
}

#[test]
fn an_adapters_pool_is_used_and_cannot_make_an_entity_absent() {
    let adapter = OwnPool(Platform::default());
    let seen = block_on(observe(&adapter, &entities(&["a", "b", "forgotten"]))).unwrap();
    assert_eq!((adapter.0.gauge.peak.get(), seen.resources().len()), (1, 2));
    assert!(
        matches!(seen.state("forgotten"), State::Unobserved(entry) if entry.reason == Reason::ReadFailed)
    );
}

#[test]
fn an_empty_list_is_fine() {
    assert_eq!(block_on(observe(&Platform::default(), &[])), Ok(Default::default()));
}

#[test]
fn the_pool_keeps_order_and_its_limit() {
    for (limit, peak) in [(0, 1), (3, 3)] {
        let gauge = &Gauge::default();
        let tasks = (0..8).map(|index| async move {
            if index % 2 == 0 {
                gauge.work().await;
            }
            index
        });
        assert_eq!(block_on(Pool::new(limit).run(tasks)), Vec::from_iter(0..8));
        assert_eq!(gauge.peak.get(), peak);
    }
}

#[test]
fn one_failing_task_fails_the_pools_run() {
    let tasks = (0..8).map(|index| async move { if index == 5 { Err("five") } else { Ok(index) } });
    assert_eq!(block_on(Pool::default().try_run(tasks)), Err("five"));
}

//! Prometheus metrics. A label holds only a name or a reason.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::namespace::Namespace;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    runs: Family<Labels, Counter>,
    seconds: Histogram,
    running: Gauge,
    waiting: Gauge,
}

/// Counts for as long as it is held.
pub struct Counted(Gauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn counted(gauge: &Gauge) -> Counted {
    gauge.inc();
    Counted(gauge.clone())
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = Histogram::new(exponential_buckets(0.0625, 4.0, 9));
        Self { runs: Family::default(), seconds, running: Gauge::default(), waiting: Gauge::default() }
    }
}

impl Metrics {
    pub fn running(&self) -> Counted {
        counted(&self.running)
    }

    pub fn waiting(&self) -> Counted {
        counted(&self.waiting)
    }

    pub fn count(&self, namespace: &str, reason: &str, took: Duration) {
        self.runs.get_or_create(&vec![("namespace", namespace.into()), ("reason", reason.into())]).inc();
        self.seconds.observe(took.as_secs_f64());
    }

    /// Those of each resource come from its status, so every replica has the same, and none outlasts its resource.
    pub fn text(&self, namespaces: &[Arc<Namespace>]) -> String {
        let (conditions, last_runs) =
            (Family::<Labels, Gauge>::default(), Family::<Labels, Gauge>::default());
        for namespace in namespaces {
            for module in namespace.modules.state() {
                let own = vec![("namespace", namespace.name.clone()), ("name", module.name().to_owned())];
                for it in &module.status.conditions {
                    let more = [
                        ("type", it.type_.clone()),
                        ("status", it.status.clone()),
                        ("reason", it.reason.clone()),
                    ];
                    conditions.get_or_create(&[&own[..], &more].concat()).set(1);
                }
                if let Some(run) = &module.status.last_run {
                    last_runs.get_or_create(&own).set(run.time.as_second());
                }
            }
        }
        let mut registry = Registry::with_prefix("trueform");
        registry.register("runs", "Runs that this replica has ended", self.runs.clone());
        registry.register("run_duration_seconds", "How long they took", self.seconds.clone());
        registry.register("runs_in_progress", "Runs that are under way here", self.running.clone());
        registry.register(
            "runs_waiting",
            "Runs that are due, and wait for a worker here",
            self.waiting.clone(),
        );
        registry.register("root_module_condition", "Each condition of each root module", conditions);
        registry.register("root_module_last_run_timestamp_seconds", "When its last run ended", last_runs);
        let mut text = String::new();
        let _ = encode_registry(&mut text, &registry).and_then(|()| encode_eof(&mut text));
        text
    }
}

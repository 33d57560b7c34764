//! When a root module is to run. Every replica works that out from the resource alone, so any may take it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::finding::{Finding, Reason, listed};
use super::resource::{LastRun, RootModule, Status, digest};

const FIRST_RETRY: Duration = Duration::from_secs(5);
/// Unless the interval is longer.
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// A resource, with all that can wake it.
pub struct View {
    pub module: Arc<RootModule>,
    /// One for each of `dependsOn`, or `None` where it does not exist.
    pub upstreams: Vec<Option<Arc<RootModule>>>,
    /// Of its Secrets, and then of its ConfigMap.
    pub versions: Vec<Option<String>>,
    /// Those that depend on it, if it is being deleted.
    pub dependents: Vec<String>,
    /// Whether someone has deleted the Secret with its outputs.
    pub lacks_outputs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// Something has changed, and someone may be waiting.
    Now,
    Periodic,
    After(Duration),
}

/// The pause after a failure that follows `earlier` others.
pub fn back_off(earlier: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2_u32.saturating_pow(earlier))
}

impl View {
    fn inputs(&self) -> String {
        let module = &self.module;
        let own = (module.generation(), module.is_deleted(), module.request());
        if module.spec.suspend {
            return digest(own);
        }
        let upstreams = self.upstreams.iter().map(|upstream| {
            let status = &upstream.as_ref()?.status;
            Some((
                &status.outputs_digest,
                status.revision.as_ref().filter(|_| self.shares_source(upstream.as_deref())),
            ))
        });
        digest((own, &self.versions, Vec::from_iter(upstreams)))
    }

    fn shares_source(&self, upstream: Option<&RootModule>) -> bool {
        let both =
            self.module.spec.source.git.as_ref().zip(upstream.and_then(|it| it.spec.source.git.as_ref()));
        both.is_some_and(|(own, other)| (&own.url, &own.r#ref) == (&other.url, &other.r#ref))
    }

    /// Why it may not be applied at this revision, as a sentence.
    pub fn hold(&self, revision: Option<&str>) -> Option<String> {
        let mut all = self.module.spec.depends_on.iter().zip(&self.upstreams);
        all.find_map(|(reference, upstream)| {
            let is_ready =
                |it: &RootModule| it.status.observed_generation == it.generation() && it.status.is_ready();
            let cause = match upstream.as_deref() {
                None => "does not exist",
                Some(upstream) if !is_ready(upstream) => "is not ready",
                // One commit may change both, and the outputs would still be the old ones.
                Some(it)
                    if self.shares_source(Some(it))
                        && revision.is_some()
                        && it.status.revision.as_deref() != revision =>
                {
                    "has yet to run the same commit"
                }
                Some(_) => return None,
            };
            Some(format!("It waits for {}, which {cause}.", reference.name))
        })
    }

    pub fn due(&self, now: Timestamp) -> Due {
        let status = &self.module.status;
        let is_for = |reason: Reason| status.ready().is_some_and(|it| it.reason == reason.to_string());
        if status.last_run.as_ref().is_none_or(|run| run.inputs != self.inputs())
            || self.lacks_outputs
            || (is_for(Reason::DependencyNotReady) && self.hold(status.revision.as_deref()).is_none())
            || (is_for(Reason::DependentsRemain) && self.dependents.is_empty())
        {
            return Due::Now;
        }
        match status.next_run_time {
            Some(time) if time <= now => Due::Periodic,
            Some(time) => Due::After(time.duration_since(now).unsigned_abs()),
            None => Due::After(Duration::MAX),
        }
    }

    /// What keeps it from running at all. `all` are the resources of its namespace.
    pub fn obstacle(&self, all: impl FnOnce() -> Vec<Arc<RootModule>>) -> Option<Finding> {
        if self.module.spec.suspend {
            return Some(Finding::new(Reason::Suspended, "It is not observed while spec.suspend is set."));
        } else if !self.upstreams.is_empty()
            && let Some(path) = cycle(&self.module, &all())
        {
            let message =
                format!("spec.dependsOn makes a cycle: {}. Remove one of its steps.", path.join(" -> "));
            return Some(Finding::new(Reason::InvalidSpec, message));
        }
        let message =
            format!("It is destroyed once nothing depends on it. These do: {}.", listed(&self.dependents));
        (!self.dependents.is_empty()).then(|| Finding::new(Reason::DependentsRemain, message))
    }

    /// Notes in `status` that a run has ended, and when the next is due.
    pub fn close(&self, status: &mut Status, reason: &Reason, replica: &str, now: Timestamp) {
        let (spec, inputs) = (&self.module.spec, self.inputs());
        let earlier =
            status.last_run.as_ref().filter(|run| run.inputs == inputs).map_or(0, |run| run.failures);
        let failures = if reason.is_failure() { earlier.saturating_add(1) } else { 0 };
        let pause = match failures.checked_sub(1) {
            // It is still there only if its finalizer could not be removed.
            None if *reason == Reason::Destroyed => FIRST_RETRY,
            None => spec.interval,
            Some(earlier) => back_off(earlier).min(spec.interval.max(LONGEST_RETRY)),
        };
        status.next_run_time = now.checked_add(pause).ok().filter(|_| *reason != Reason::Suspended);
        let request = self.module.request().cloned();
        status.last_run = Some(LastRun { time: now, replica: replica.to_owned(), request, inputs, failures });
    }
}

/// The names from `module` back to itself.
fn cycle<'m>(module: &'m RootModule, all: &'m [Arc<RootModule>]) -> Option<Vec<&'m str>> {
    let by_name = HashMap::<_, _>::from_iter(all.iter().map(|it| (it.name(), &**it)));
    let (mut path, mut seen) = (vec![(module.name(), module.spec.depends_on.iter())], BTreeSet::new());
    while let Some((_, rest)) = path.last_mut() {
        match rest.next().map(|it| &*it.name) {
            None => drop(path.pop()),
            Some(name) if name == module.name() => {
                return Some(path.iter().map(|it| it.0).chain([name]).collect());
            }
            Some(name) if seen.insert(name) => {
                path.extend(by_name.get(name).map(|it| (name, it.spec.depends_on.iter())))
            }
            Some(_) => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn view(name: &str, interval: &str) -> View {
        let module =
            json!({ "metadata": { "name": name, "generation": 1 }, "spec": { "interval": interval } });
        let module = Arc::new(serde_json::from_value(module).unwrap());
        View {
            module,
            upstreams: Vec::new(),
            versions: vec![Some("1".into())],
            dependents: Vec::new(),
            lacks_outputs: false,
        }
    }

    /// The seconds until the next run.
    fn end(view: &mut View, reason: Reason) -> u64 {
        let mut status = view.module.status.clone();
        view.close(&mut status, &reason, "replica", Timestamp::UNIX_EPOCH);
        Arc::make_mut(&mut view.module).status = status;
        let Due::After(pause) = view.due(Timestamp::UNIX_EPOCH) else { panic!("it is due at once") };
        assert_eq!(view.due(Timestamp::UNIX_EPOCH + pause), Due::Periodic);
        pause.as_secs()
    }

    #[test]
    fn failures_back_off_until_a_run_succeeds_or_an_input_changes() {
        for (interval, seconds, longest) in [("2s", 2, 300), ("1h", 3600, 3600)] {
            let view = &mut view("a", interval);
            assert_eq!(view.due(Timestamp::UNIX_EPOCH), Due::Now);
            let pauses = Vec::from_iter((0..100).map(|_| end(view, Reason::PlanFailed)));
            assert_eq!((&pauses[..4], pauses[99]), (&[5, 10, 20, 40][..], longest));
            view.versions = vec![None];
            assert_eq!(view.due(Timestamp::UNIX_EPOCH), Due::Now);
            assert_eq!(
                [Reason::Timeout, Reason::InSync, Reason::Timeout].map(|it| end(view, it)),
                [5, seconds, 5]
            );
        }
    }

    #[test]
    fn long_names_get_distinct_suffixes_that_fit_a_label() {
        let [one, other] = ["a", "b"]
            .map(|end| view(&format!("{}.{}{end}", "n".repeat(49), "m".repeat(200)), "1s").module.suffix());
        assert!(one != other && one.len() <= 63 && !one.contains(".-"), "{one}");
    }
}

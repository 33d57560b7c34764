//! The plan that waits for approval. It is in a Secret, so that any replica can apply it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use trueform::{Action, Engine, PlanOutcome, SavedPlan};
use trueform_os::Result;
use trueform_os::files::{Limit, write_atomically};
use trueform_os::runtime::block_on;

use super::namespace::Namespace;
use super::resource::{PendingPlan, RootModule};

const SECRET_BYTES: usize = 1_000_000;
const MOST_CHANGES: usize = 50;

pub struct Plans<'p> {
    pub namespace: &'p Namespace,
    pub module: &'p RootModule,
}

/// For the status. What destroys comes first, so that it is never cut off.
pub fn describe(plan: &PlanOutcome, mask: impl Fn(&str) -> String) -> PendingPlan {
    let is_change = |action| !matches!(action, Action::Noop | Action::Read | Action::Unobserved);
    let mut steps = Vec::from_iter(plan.steps.iter().filter(|step| is_change(step.action)));
    steps.sort_by_key(|step| !destroys(step.action));
    let outputs = plan.root_outputs.iter().filter(|(_, it)| is_change(it.action));
    let steps = steps.iter().map(|step| format!("{} {}", step.action, step.id));
    let moves =
        plan.steps.iter().filter_map(|it| Some(format!("move {} to {}", it.moved_from.as_ref()?, it.id)));
    let invocations = plan.invocations.iter().map(|it| format!("invoke {it}"));
    let mut all = steps
        .chain(invocations)
        .chain(moves)
        .chain(outputs.map(|(name, it)| format!("{} output.{name}", it.action)));
    let mut changes = Vec::from_iter(
        all.by_ref().take(MOST_CHANGES).map(|line| super::finding::shortened(&mask(&line), 500)),
    );
    changes.extend(Some(all.count()).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more")));
    PendingPlan { summary: plan.summary.clone(), changes, ..PendingPlan::default() }
}

pub fn destroys(action: Action) -> bool {
    matches!(action, Action::Delete | Action::Replace)
}

impl Plans<'_> {
    pub fn secret_name(&self) -> String {
        format!("trueform-plan-{}", self.module.suffix())
    }

    /// Returns its id. That is random, so it tells nothing of a secret, and an approval never fits a later plan.
    pub fn store(&self, file: &Path, installed: &str) -> Result<String> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(&Limit::Stored.read(file)?)?;
        let packed = packer.finish()?;
        if packed.len() > SECRET_BYTES {
            return Err(
                "it is too large for a Secret. Apply it with the command line, or split the root module"
                    .into(),
            );
        }
        let id = format!("p{:.11}", uuid::Uuid::new_v4().simple().to_string());
        let data = [("id", id.clone().into_bytes()), ("installed", installed.into()), ("plan", packed)];
        let data = BTreeMap::from(data.map(|(key, bytes)| (key.to_owned(), ByteString(bytes))));
        block_on(self.namespace.write_secret(self.module, &self.secret_name(), data, true))?;
        Ok(id)
    }

    /// `None` if it is gone or unreadable, or was made with other files. `file` is for its copy.
    pub fn load(&self, id: &str, installed: &str, engine: &Engine, file: &Path) -> Result<Option<SavedPlan>> {
        let data =
            block_on(self.namespace.secret(&self.secret_name()))?.and_then(|it| it.data).unwrap_or_default();
        let key = |name| data.get(name).map_or(&[][..], |it| &it.0);
        let bytes = Limit::Stored.read_stream(GzDecoder::new(key("plan")));
        let Some(bytes) =
            bytes.ok().filter(|_| (key("id"), key("installed")) == (id.as_bytes(), installed.as_bytes()))
        else {
            return Ok(None);
        };
        write_atomically(file, &bytes)?;
        Ok(engine.load_plan(file).ok())
    }

    pub fn delete(&self) -> Result<()> {
        block_on(self.namespace.delete_secret(self.module, &self.secret_name()))
    }
}

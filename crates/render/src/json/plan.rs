//! A plan in the peers' format, with trueform's additions for what it holds back.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value as Json, json};
use trueform_address::{InstanceAddress, ModuleAddress, ObjectAddress};
use trueform_observe::Unobserved;
use trueform_plan::{Action, Cause, Change, Deferral, Goal, Hold, OutputChange, Plan, Why};
use trueform_state::TERRAFORM_VERSION;
use trueform_value::{Marks, Path, Step, Value};

use super::state::{self, Name, Output, Resource, Values};
use super::values::{Flags, Known, sensitive, unknown};

#[derive(Serialize)]
struct Document<'a> {
    format_version: &'static str,
    terraform_version: &'static str,
    variables: BTreeMap<&'a str, BTreeMap<&'static str, Known<'a>>>,
    planned_values: Values<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_drift: Vec<ResourceChange<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_changes: Vec<ResourceChange<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    output_changes: BTreeMap<&'a str, Sides<'a>>,
    prior_state: state::Document<'a>,
    timestamp: String,
    applyable: bool,
    complete: bool,
    errored: bool,
    deferred_changes: Vec<Deferred<'a>>,
    unobserved: &'a BTreeMap<String, Unobserved>,
    queried: &'a BTreeMap<String, String>,
}

#[derive(Serialize)]
struct ResourceChange<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<&'a InstanceAddress>,
    #[serde(skip_serializing_if = "ModuleAddress::is_root")]
    module_address: &'a ModuleAddress,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<&'a str>,
    change: Sides<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_reason: Option<Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<&'static str>,
}

#[derive(Serialize)]
struct Sides<'a> {
    actions: &'static [&'static str],
    before: Known<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Known<'a>>,
    after_unknown: Flags<'a>,
    before_sensitive: Flags<'a>,
    after_sensitive: Flags<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replace_paths: Vec<Vec<Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<Json>,
}

#[derive(Serialize)]
struct Deferred<'a> {
    reason: &'static str,
    /// The hole or deferral that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked_by: Option<&'a str>,
    resource_change: Subject<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subject<'a> {
    Instance(Box<ResourceChange<'a>>),
    Block(Json),
}

/// As `show -json` prints a plan.
pub fn plan(plan: &Plan) -> String {
    let mut changes: Vec<&Change> = plan.changes.iter().collect();
    changes.sort_by(|a, b| a.address.cmp(&b.address));
    let is_listed = |change: &Change| match change.address.instance.is_managed() {
        // A dropped object that is already gone is no change.
        true => plan.goal != Goal::RefreshOnly && !(change.before.is_null() && change.after.is_null()),
        false => change.action == Action::Read,
    };
    let ready = || changes.iter().copied().filter(|change| change.hold.is_none() && is_listed(change));
    let remaining = ready().filter(|change| !change.after.is_null() && change.address.deposed.is_none());
    // The peers flag both sides of an output if either is sensitive.
    let outputs: Vec<OutputChange> =
        plan.outputs.iter().filter(|output| output.hold.is_none()).map(equally_marked).collect();
    let kept = outputs.iter().filter(|output| output.action != Action::Delete);
    let prior = prior_values(plan);
    let held = changes.iter().filter_map(|change| {
        deferred(change.hold.as_ref()?, Subject::Instance(Box::new(resource_change(change))))
    });
    super::text(&Document {
        format_version: "1.2",
        terraform_version: TERRAFORM_VERSION,
        variables: plan
            .variables
            .iter()
            .map(|(name, value)| (&**name, [("value", Known(value))].into()))
            .collect(),
        planned_values: Values {
            outputs: kept
                .map(|it| (&*it.name, Output::new(&it.after, it.after.marks().is_sensitive())))
                .collect(),
            root_module: remaining
                .map(|it| Resource::new(&it.address, &it.provider.source, &it.after, &plan.schemas))
                .collect(),
        },
        resource_drift: plan.drift.iter().map(resource_change).collect(),
        resource_changes: ready().map(resource_change).collect(),
        output_changes: outputs
            .iter()
            .map(|it| (&*it.name, sides(it.action, &it.before, &it.after)))
            .collect(),
        prior_state: state::document(&plan.prior, &prior, &plan.schemas),
        timestamp: jiff::Timestamp::try_from(plan.time).map(|time| format!("{time:.0}")).unwrap_or_default(),
        applyable: plan.has_changes(),
        complete: plan.is_complete() && plan.selection.is_everything(),
        errored: false,
        deferred_changes: held
            .chain(plan.deferrals.iter().filter_map(|it| deferred(&it.hold, open_block(it))))
            .collect(),
        unobserved: plan.observation.unobserved(),
        queried: plan.observation.queried(),
    })
}

fn equally_marked(output: &OutputChange) -> OutputChange {
    let marks: Marks = output.before.marks() | output.after.marks();
    OutputChange {
        before: output.before.clone().marked(marks),
        after: output.after.clone().marked(marks),
        ..output.clone()
    }
}

fn prior_values(plan: &Plan) -> BTreeMap<ObjectAddress, Value> {
    let values = plan.prior.objects.iter().filter_map(|(address, record)| {
        let schema = plan.schemas.get(&record.provider.source, &address.instance.resource)?;
        let value = trueform_value::json::decode(&record.attributes, &schema.block.ty).ok()?;
        Some((address.clone(), value.marked_at(&record.sensitive_paths, Marks::SENSITIVE)))
    });
    values.collect()
}

fn sides<'a>(action: Action, before: &'a Value, after: &'a Value) -> Sides<'a> {
    Sides {
        actions: match action {
            Action::Noop => &["no-op"],
            Action::Create => &["create"],
            Action::Read => &["read"],
            Action::Update => &["update"],
            Action::DeleteThenCreate => &["delete", "create"],
            Action::CreateThenDelete => &["create", "delete"],
            Action::Delete => &["delete"],
            Action::Forget => &["forget"],
        },
        before: Known(before),
        after: after.is_known().then_some(Known(after)),
        after_unknown: unknown(after),
        before_sensitive: sensitive(before),
        after_sensitive: sensitive(after),
        replace_paths: Vec::new(),
        importing: None,
    }
}

fn resource_change(change: &Change) -> ResourceChange<'_> {
    let steps = |path: &Path| {
        let step = |step: &Step| match step {
            Step::Attr(name) | Step::Key(name) => json!(name),
            Step::Index(index) => json!(index),
        };
        path.0.iter().map(step).collect()
    };
    ResourceChange {
        name: Name::new(&change.address.instance, &change.provider.source),
        previous_address: change.previous.as_ref(),
        module_address: &change.address.instance.module,
        deposed: change.address.deposed.as_deref(),
        change: Sides {
            replace_paths: change.replace_paths.iter().map(steps).collect(),
            importing: change.import_id.as_ref().map(|id| json!({ "id": id })),
            ..sides(change.action, &change.before, &change.after)
        },
        action_reason: change.why,
        evidence: change.unrecorded.then_some("unrecorded"),
    }
}

/// A hole is listed under `unobserved` instead.
fn deferred<'a>(hold: &'a Hold, resource_change: Subject<'a>) -> Option<Deferred<'a>> {
    let (reason, blocker) = match hold {
        Hold::Hole => return None,
        Hold::UnknownInstances => ("instance_count_unknown", None),
        Hold::UnknownKind => ("absent_prereq", None),
        Hold::Protected => ("protected", None),
        Hold::NoDelete => ("no_delete", None),
        Hold::UnknownProvider => ("provider_config_unknown", None),
        Hold::After(blocker) | Hold::NeededBy(blocker) if blocker.cause != Cause::Deferral => {
            (if blocker.cause == Cause::Hole { "unobserved_prereq" } else { "skipped_prereq" }, Some(blocker))
        }
        Hold::After(blocker) | Hold::NeededBy(blocker) => ("deferred_prereq", Some(blocker)),
    };
    Some(Deferred { reason, blocked_by: blocker.map(|blocker| &*blocker.address), resource_change })
}

fn open_block(deferral: &Deferral) -> Subject<'_> {
    let mut block = json!({ "address": format!("{}[*]", deferral.address) });
    if let (Some((resource, _)), Some(provider)) = (&deferral.address.resource, &deferral.provider) {
        block["mode"] = json!(resource.mode.as_str());
        block["type"] = json!(resource.type_name);
        block["name"] = json!(resource.name);
        block["provider_name"] = json!(provider.source);
    }
    Subject::Block(block)
}

//! The `checks` of plan JSON.

use serde_json::{Value as Json, json};
use trueform_address::{InstanceKey, ModuleAddress};
use trueform_plan::{Checked, CheckedKind};

use super::without_empty;

pub(super) fn checks(all: &[Checked]) -> Vec<Json> {
    let mut listed: Vec<Json> = all.iter().map(check).collect();
    listed.sort_by_cached_key(|check| check["address"]["to_display"].as_str().map(str::to_owned));
    listed
}

fn check(checked: &Checked) -> Json {
    let (kind, mode, prefix) = match checked.kind {
        CheckedKind::Managed => ("resource", "managed", ""),
        CheckedKind::Data => ("resource", "data", "data."),
        CheckedKind::Ephemeral => ("resource", "ephemeral", "ephemeral."),
        CheckedKind::Output => ("output_value", "", "output."),
        CheckedKind::Check => ("check", "", "check."),
        CheckedKind::Variable => ("var", "", "var."),
    };
    let type_name = checked.type_name.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
    let shown = |module: &ModuleAddress, key: &InstanceKey| {
        format!("{module}{}{prefix}{type_name}{}{key}", if module.is_root() { "" } else { "." }, checked.name)
    };
    let instances = checked.instances.iter().flatten().map(|it| {
        let address =
            json!({ "to_display": shown(&it.module, &it.key), "module": it.module, "instance_key": it.key });
        let problems: Vec<_> = it.messages.iter().map(|message| json!({ "message": message })).collect();
        without_empty(
            json!({ "address": without_empty(address), "status": it.verdict, "problems": problems }),
        )
    });
    let address = json!({
        "kind": kind, "mode": mode, "type": checked.type_name, "name": checked.name, "module": checked.module,
        "to_display": shown(&checked.module, &InstanceKey::None),
    });
    let instances: Vec<_> = instances.collect();
    without_empty(
        json!({ "address": without_empty(address), "status": checked.verdict(), "instances": instances }),
    )
}

//! `providers`: which are needed, and what they offer.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use clap::{Args, Subcommand};
use serde_json::{Map, Value as Json, json};
use trueform_config::{Config, ModuleId};
use trueform_project::{Interrupts, Locking, Run};
use trueform_provider::{Catalog, TypeKind};
use trueform_render::json;

use super::{Context, Outcome};
use crate::Status;
use crate::reporter::Reporter;

#[derive(Args)]
pub(crate) struct Flags {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Print the schemas of the providers
    Schema {
        /// Print JSON, the only form
        #[arg(long, required = true)]
        json: bool,
    },
}

pub(super) fn providers(context: &Context, flags: &Flags) -> Outcome {
    match &flags.verb {
        None => requirements(context),
        Some(Verb::Schema { .. }) => schemas(context),
    }
}

fn requirements(context: &Context) -> Outcome {
    let project = context.project()?;
    let mut out = "\nProviders required by configuration:\n.\n".to_owned();
    tree(&project.config, 0, "", &mut out);
    let recorded: BTreeSet<_> =
        project.read_state()?.objects.into_values().map(|it| it.provider.source.clone()).collect();
    if !recorded.is_empty() {
        out.push_str("\nProviders required by state:\n");
        out.extend(recorded.iter().map(|source| format!("\n    provider[{source}]\n")));
    }
    context.console.data(&(out + "\n"));
    Ok(Status::Done)
}

fn tree(config: &Config, id: ModuleId, indent: &str, out: &mut String) {
    let providers = config.providers_of(id).into_iter().map(|(source, constraints)| {
        (format!("provider[{source}] {}", constraints.join(", ")).trim_end().to_owned(), None)
    });
    let mut calls: Vec<_> = config.modules[id].children.iter().collect();
    calls.sort();
    let lines: Vec<_> = providers
        .chain(calls.into_iter().map(|(name, child)| (format!("module.{name}"), Some(*child))))
        .collect();
    for (position, (line, child)) in lines.iter().enumerate() {
        let (branch, below) =
            if position + 1 == lines.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
        let _ = writeln!(out, "{indent}{branch}{line}");
        child.iter().for_each(|child| tree(config, *child, &format!("{indent}{below}"), out));
    }
}

fn schemas(context: &Context) -> Outcome {
    let reporter = Reporter::new(context.console, None)?;
    let run = Run::start(context.project()?, Locking::Unlocked, &reporter, Interrupts::default())?;
    let mut sources: BTreeSet<_> = run.project().config.required_providers().into_keys().collect();
    run.with_state(|state| {
        sources.extend(state.objects.values().map(|record| record.provider.source.clone()))
    });
    let mut all = Map::new();
    for source in sources {
        all.insert(source.to_string(), catalog(&*run.catalog(&source)?));
    }
    context.console.data(&format!(
        "{}\n",
        json::without_empty(json!({ "format_version": "1.0", "provider_schemas": all }))
    ));
    Ok(Status::Done)
}

fn catalog(catalog: &dyn Catalog) -> Json {
    let of = |kind| -> Map<_, _> {
        let found = |name: String| Some((json::schema(&*catalog.schema(kind, &name)?), name));
        catalog.names(kind).into_iter().filter_map(found).map(|(schema, name)| (name, schema)).collect()
    };
    let functions = catalog.function_names().into_iter();
    let functions =
        functions.filter_map(|name| Some((name.clone(), json::function(&*catalog.function(&name)?))));
    json::without_empty(json!({
        "provider": json::schema(&catalog.config()), "resource_schemas": of(TypeKind::Resource),
        "data_source_schemas": of(TypeKind::Data), "ephemeral_resource_schemas": of(TypeKind::Ephemeral),
        "functions": functions.collect::<Map<_, _>>(),
    }))
}

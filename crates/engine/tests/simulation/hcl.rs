//! A blueprint as the files that a user would write.

use std::collections::BTreeMap;

use crate::blueprint::{Block, Blueprint, Configuration, Link, Repeat};
use crate::cloud::ANONYMOUS;
use crate::provider::ECHO;

const MODULE_INTERFACE: &str = r#"variable "key" {}
variable "parents" {}
variable "peers" {}
output "id" { value = TYPE.main.id }
output "width" { value = TYPE.main.width }
"#;

/// The variables are ephemeral, so a saved plan takes them from whoever applies it.
const PROVIDER: &str = r#"variable "login" { ephemeral = true }
variable "timeout" { ephemeral = true }
provider "sim" {
  login = var.login
  timeout = var.timeout
}
"#;

/// The one file of each directory.
pub fn files(blueprint: &Blueprint) -> BTreeMap<String, String> {
    let (mut files, mut root) = (BTreeMap::new(), PROVIDER.to_owned());
    let source = blueprint.login_from.map(|source| format!("{}.id", blueprint.blocks[&source].address()));
    let login = source.as_deref().unwrap_or("var.login");
    root += &format!("provider \"sim\" {{\n  alias = \"aliased\"\n  login = {login}\n}}\n");
    for block in blueprint.blocks.values() {
        let (label, (repeat, key)) = (block.label(), repetition(blueprint, block));
        let [parents, peers] = [true, false].map(|is_parent| {
            let links = block.links.iter().filter(|link| link.is_parent == is_parent);
            let lists = Vec::from_iter(links.map(|link| linked_ids(blueprint, block, link, &mut root)));
            if lists.is_empty() { "[]".to_owned() } else { format!("concat({})", lists.join(", ")) }
        });
        if block.is_module {
            root += &format!(
                "module \"{label}\" {{\n{repeat}  source = \"./{label}\"\n  key = {key}\n  parents = {parents}\n  \
                 peers = {peers}\n}}\n"
            );
            files.insert(label, module(block));
        } else {
            root += &resource(block, &label, &repeat, [key, &parents, &peers]);
        }
    }
    for (from, to) in &blueprint.moves {
        root += &format!("moved {{\n  from = {from}\n  to = {to}\n}}\n");
    }
    for (to, id) in &blueprint.imports {
        root += &format!("import {{\n  to = {to}\n  id = \"{id}\"\n}}\n");
    }
    files.insert(".".to_owned(), root);
    files
}

/// The argument, and the expression for an instance's key.
fn repetition(blueprint: &Blueprint, block: &Block) -> (String, &'static str) {
    let width = |source| format!("{}.width", blueprint.blocks[&source].address());
    let count = |count: String| (format!("  count = {count}\n"), "count.index");
    let for_each =
        |numbers: String| (format!("  for_each = {{ for n in {numbers} : \"k${{n}}\" => n }}\n"), "each.key");
    match block.repeat {
        Repeat::Once => (String::new(), "0"),
        Repeat::Count(number) => count(number.to_string()),
        Repeat::CountOf(source) => count(width(source)),
        Repeat::ForEach(bits) => {
            for_each(format!("{:?}", Vec::from_iter((0..3).filter(|bit| bits >> bit & 1 == 1))))
        }
        Repeat::ForEachOf(source) => for_each(format!("range({})", width(source))),
    }
}

/// An expression for a list of ids. The data source that it may need is added to `root`.
fn linked_ids(blueprint: &Blueprint, from: &Block, link: &Link, root: &mut String) -> String {
    let to = &blueprint.blocks[&link.to];
    let ids = match to.repeat {
        Repeat::Once => format!("[{}.id]", to.address()),
        _ if to.is_picked_by(link) => format!("[{}[0].id]", to.address()),
        _ => format!("[for it in {} : it.id]", to.address()),
    };
    if !link.through_data {
        return ids;
    }
    let label = format!("d{}_{}", from.number, to.number);
    *root += &format!("data \"{ECHO}\" \"{label}\" {{ of = {ids} }}\n");
    format!("data.{ECHO}.{label}.ids")
}

fn resource(block: &Block, label: &str, repeat: &str, [key, parents, peers]: [&str; 3]) -> String {
    let Block { number, type_name, size, revision, .. } = block;
    let name = match block.name_varies {
        _ if *type_name == ANONYMOUS => String::new(),
        true => format!("  name = \"n{number}-${{{key}}}-{revision}-${{join(\"\", {parents})}}\"\n"),
        false => format!("  name = \"n{number}-${{{key}}}\"\n"),
    };
    let lifecycle = lifecycle(block);
    let provider = match block.configuration {
        Configuration::Default => "",
        Configuration::Aliased => "  provider = sim.aliased\n",
    };
    format!(
        "resource \"{type_name}\" \"{label}\" {{\n{provider}{repeat}{name}  purpose = \"{}/${{{key}}}\"\n  size = {size}\n  \
         revision = {revision}\n  parents = {parents}\n  peers = {peers}\n{lifecycle}}}\n",
        block.label()
    )
}

fn lifecycle(block: &Block) -> &'static str {
    if block.creates_first { "  lifecycle { create_before_destroy = true }\n" } else { "" }
}

fn module(block: &Block) -> String {
    let Block { type_name, size, revision, .. } = block;
    let part = format!(
        "resource \"{ANONYMOUS}\" \"part\" {{\n  purpose = \"{}/${{var.key}}/part\"\n  size = {size}\n  \
         revision = {revision}\n  parents = [{type_name}.main.id]\n  peers = []\n{}}}\n",
        block.label(),
        lifecycle(block)
    );
    let main = resource(block, "main", "", ["var.key", "var.parents", "var.peers"]);
    MODULE_INTERFACE.replace("TYPE", type_name) + &main + &part
}

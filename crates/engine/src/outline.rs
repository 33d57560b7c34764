//! The declared objects and the references between them, for drawing.

use std::collections::{BTreeSet, HashMap};

use trueform_address::ModulePath;
use trueform_config::{Reference, Subject};
use trueform_eval::Uses;
use trueform_state::State;
use trueform_syntax::Diagnostics;
use trueform_syntax::ast::TraversalStep;
use trueform_value::Str;

use crate::Engine;
use crate::graph::{Graph, NodeId, ResourceNode};

/// A resource block, whatever its instances are.
#[derive(Clone, Debug)]
pub struct Block {
    /// Without any instance key.
    pub address: String,
    pub module: ModulePath,
    pub type_name: Str,
    pub needs: Vec<Need>,
}

/// Another block that one needs, directly or through variables, locals, outputs and providers.
#[derive(Clone, Debug)]
pub struct Need {
    pub address: String,
    /// For a direct reference, the argument that has it and the attribute that it names.
    pub via: Option<Str>,
    pub attribute: Option<Str>,
}

impl Engine<'_> {
    /// Each block after all that it needs. Nothing is read.
    pub async fn outline(&self) -> Result<Vec<Block>, Diagnostics> {
        let graph = Graph::load(self, &State::default()).await?;
        let address = |id: NodeId| graph.label(id).map(|(name, _)| name).unwrap_or_default();
        // For each node, the nearest resources behind it. A resource stands for itself.
        let mut nearest = vec![BTreeSet::new(); graph.nodes.len()];
        let mut blocks = Vec::new();
        for &id in &graph.order {
            let behind: BTreeSet<NodeId> =
                graph.nodes[id].needs.iter().flat_map(|need| &nearest[*need]).copied().collect();
            let Some(resource) = graph.resource(id) else {
                nearest[id] = behind;
                continue;
            };
            nearest[id] = BTreeSet::from([id]);
            let direct = direct_references(&graph, resource);
            let needs = behind.into_iter().map(|need| {
                let (via, attribute) = direct.get(&need).cloned().unzip();
                Need { address: address(need), via, attribute: attribute.flatten() }
            });
            blocks.push(Block {
                address: address(id),
                module: graph.config.modules[graph.nodes[id].module].path.clone(),
                type_name: resource.block.name.type_name.clone(),
                needs: needs.collect(),
            });
        }
        Ok(blocks)
    }
}

/// For each resource that the block names: the first argument that does, and the attribute.
fn direct_references(graph: &Graph, resource: &ResourceNode) -> HashMap<NodeId, (Str, Option<Str>)> {
    let (body, names) = (&resource.block.body, &graph.names[graph.nodes[resource.id].module]);
    let mut found = HashMap::new();
    let mut add = |via: &Str, uses: Uses| {
        for Reference { subject, rest } in
            uses.traversals.into_iter().filter_map(|it| Reference::parse(it).ok())
        {
            let Subject::Resource(name) = subject else { continue };
            let attribute = rest.iter().find_map(|step| match step {
                TraversalStep::Attr(name) => Some(name.text.clone()),
                TraversalStep::Index(..) => None,
            });
            if let Some(id) = names.resources.get(&name) {
                found.entry(*id).or_insert((via.clone(), attribute));
            }
        }
    };
    for attribute in &body.attributes {
        let mut uses = Uses::default();
        uses.add_expr(&attribute.value);
        add(&attribute.name.text, uses);
    }
    for block in &body.blocks {
        let mut uses = Uses::default();
        uses.add_body(&block.body);
        add(&block.labels.first().unwrap_or(&block.kind).text, uses);
    }
    found
}

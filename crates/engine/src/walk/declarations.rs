//! What each kind of declaration does when its turn comes.

use std::rc::Rc;

use trueform_address::{InstanceKey, ProviderAddress, Target};
use trueform_config::{Import, Output, ProviderBlock, Repeat, Variable};
use trueform_eval::{decode_body, evaluate};
use trueform_plan::{Blocker, Cause, Hold};
use trueform_syntax::{Diagnostic, Severity};
use trueform_value::{Type, Value, convert::convert};

use super::{
    Each, Frame, ModuleInstance, Outcome, Phase, Shape, Stage, Walk, check_conditions, expansion,
    resolve_address,
};
use crate::graph::{Kind, NodeId};
use crate::tasks::Upstream;

impl<'w> Walk<'w> {
    pub(super) fn enter(
        &self,
        phase: &impl Phase<'w>,
        module: &Rc<ModuleInstance>,
        node: NodeId,
        upstream: &Upstream,
    ) -> Outcome {
        let (frame, slot) = (Frame::new(self, module), module.slot(self.graph, node));
        let value = match &self.graph.nodes[node].kind {
            Kind::Resource(resource) => {
                return self.expand(phase, module, node, &resource.block.repeat, upstream);
            }
            Kind::Call(call, _) => return self.expand(phase, module, node, &call.repeat, upstream),
            Kind::Variable(variable) => {
                let _ = slot.value.set(self.variable(module, variable)?);
                check_conditions(
                    &variable.validations,
                    &frame,
                    "Invalid value for variable",
                    Severity::Error,
                )?;
                None
            }
            Kind::OwnedBy(expr) => Some(evaluate(expr, &frame)?),
            Kind::Local(local) => Some(evaluate(&local.value, &frame)?),
            Kind::Output(output) => {
                let value = self.output(output, &frame)?;
                if module.parent.is_none() {
                    phase.root_output(slot.enter, output, value.clone(), upstream);
                }
                Some(value)
            }
            Kind::Provider(address, block) => return self.provider(address, *block, &frame, node, upstream),
            Kind::CallEnd(call) => Some(self.call_value(module, *call)),
            Kind::Import(import) => self.import(phase, import, &frame).map(|()| None)?,
            Kind::Check(check) => {
                check_conditions(&check.assertions, &frame, "Check block assertion failed", Severity::Warning)
                    .map(|()| None)?
            }
            Kind::Pick(_) | Kind::CallOutput => None,
        };
        let _ = value.map(|value| slot.value.set(value));
        Ok(Upstream::default())
    }

    pub fn condition_severity(&self) -> Severity {
        if self.lenient { Severity::Warning } else { Severity::Error }
    }

    fn variable(&self, module: &ModuleInstance, variable: &Variable) -> Outcome<Value> {
        let name = &variable.name;
        let argument = self.graph.config.call_of(module.id).and_then(|(_, call)| call.argument(name));
        let given = match (&module.parent, argument) {
            (Some(parent), Some(expr)) => Some(evaluate(
                expr,
                &Frame::new(self, parent).with_each(module.each.get().unwrap_or(&Each::None)),
            )?),
            (Some(_), None) => None,
            (None, _) if self.stage == Stage::Validate => Some(Value::dynamic()),
            (None, _) => self.variables.get(name).cloned(),
        };
        let span = argument.map_or(variable.span, |expr| expr.span);
        let error = |summary: &str, detail: String| Diagnostic::error(summary, detail).at(span);
        if let (Some(advice), Some(_)) =
            (&variable.deprecated, given.as_ref().filter(|it| argument.is_some() || it.is_known()))
        {
            self.report(Diagnostic::warning(format!("Variable {name:?} is deprecated"), &**advice).at(span));
        }
        let value = variable.take(given).map_err(|error| error.at(span))?;
        if !variable.ephemeral && value.deep_marks().is_ephemeral() {
            return Err(error(
                "Ephemeral value not allowed",
                format!("Declare the variable {name:?} with ephemeral = true."),
            )
            .into());
        }
        let value = match (self.stage, &variable.constraint) {
            (Stage::Validate, Some(constraint)) => Value::unknown(constraint.ty().without_optional()),
            (Stage::Validate, None) => Value::dynamic(),
            _ => value,
        };
        let value = value.marked(variable.marks());
        self.engine.secrets.learn(&value);
        Ok(value)
    }

    fn output(&self, output: &Output, frame: &Frame) -> Outcome<Value> {
        check_conditions(
            &output.preconditions,
            frame,
            "Module output value precondition failed",
            self.condition_severity(),
        )?;
        let (value, is_root) = (evaluate(&output.value, frame)?, frame.module_id == 0);
        let error =
            |summary: &str, detail: &str| Err(Diagnostic::error(summary, detail).at(output.span).into());
        if (value.deep_marks().is_ephemeral() && !output.ephemeral) || (output.ephemeral && is_root) {
            let way_out = if is_root {
                "Root outputs are stored. Use ephemeralasnull()."
            } else {
                "Add ephemeral = true to it."
            };
            return error("Output does not allow ephemeral value", way_out);
        }
        // Whether a result is sensitive can depend on values that validation does not have.
        if is_root && !output.sensitive && value.deep_marks().is_sensitive() && self.stage != Stage::Validate
        {
            return error(
                "Output refers to sensitive values",
                "To export it all the same, add sensitive = true to the output.",
            );
        }
        Ok(value.marked(output.marks()))
    }

    /// Only evaluates the configuration. The provider starts when an object needs it.
    fn provider(
        &self,
        address: &ProviderAddress,
        block: Option<&ProviderBlock>,
        frame: &Frame,
        node: NodeId,
        upstream: &Upstream,
    ) -> Outcome {
        let schema = self.graph.catalogs[&address.source].config();
        let config = match block {
            Some(block) if !(self.stage == Stage::Validate && block.is_empty()) => {
                decode_body(&block.body, &schema.block, frame)?
            }
            _ => schema.block.empty_value(),
        };
        let missing = schema.block.attributes.iter().find(|(_, attribute)| attribute.required);
        if let (None, Some((name, _)), false) = (block, missing, self.stage == Stage::Validate) {
            let detail = format!(
                "{} requires the argument {name:?}. Add a provider block that sets it.",
                address.source
            );
            return Err(Diagnostic::error("Invalid provider configuration", detail).into());
        }
        self.engine.secrets.learn(&crate::stored::mark(&config, &[], &schema));
        let may_differ = self.stage == Stage::Apply && upstream.changing;
        if !config.is_wholly_known() || config.deep_marks().is_ephemeral() || may_differ {
            self.bindings.set_volatile(address);
        }
        let config = config.unmarked_deep();
        // With no change pending, an unknown comes from a function such as timestamp(), and no round would end it.
        let is_open = !config.is_wholly_known() && (upstream.changing || upstream.blocker.is_some());
        let slot = frame.module.map(|module| module.slot(self.graph, node));
        if is_open {
            let hold = upstream.blocker.clone().map_or(Hold::UnknownProvider, Hold::After);
            let _ = slot.map(|slot| slot.shape.set(Shape::Open(Some(hold))));
        } else if self.stage != Stage::Validate {
            self.engine.providers.expect(address, &config, may_differ);
        }
        let _ = slot.map(|slot| slot.value.set(config));
        Ok(Upstream::default())
    }

    fn expand(
        &self,
        phase: &impl Phase<'w>,
        module: &Rc<ModuleInstance>,
        node: NodeId,
        repeat: &Repeat,
        upstream: &Upstream,
    ) -> Outcome {
        let (slot, resource) = (module.slot(self.graph, node), self.graph.resource(node));
        let address = match &self.graph.nodes[node].kind {
            Kind::Call(call, _) => {
                Target { module: module.address.child(call.name.clone(), InstanceKey::None), resource: None }
            }
            _ => Target {
                module: module.address.clone(),
                resource: resource.map(|it| (it.block.name.clone(), InstanceKey::None)),
            },
        };
        if phase.is_deferred(&address) {
            return Err(Vec::new());
        }
        let (shape, instances) = match (expansion::expand(repeat, &Frame::new(self, module))?, repeat.expr())
        {
            (_, Some(_)) if self.stage == Stage::Validate => {
                (Shape::Open(None), vec![(InstanceKey::None, Each::any(repeat))])
            }
            (None, Some(expr)) if !upstream.changing && upstream.blocker.is_none() => {
                let problem = "It is known only during apply, as timestamp() and uuid() are. Use values that a plan can know.";
                return Err(expansion::invalid(repeat, expr, problem).into());
            }
            (None, _) => (
                Shape::Open(Some(upstream.blocker.clone().map_or(Hold::UnknownInstances, Hold::After))),
                Vec::new(),
            ),
            (Some(instances), _) => (Shape::of(repeat), instances),
        };
        for (key, each) in instances {
            let _ = match resource {
                Some(resource) => self.member(module, resource, &key).each.set(each),
                None => self.child(module, node, &key).map_or(Ok(()), |child| child.each.set(each)),
            };
        }
        self.link_stray_picks(module, node);
        let mut own = Upstream::default();
        if let Shape::Open(Some(hold)) = slot.shape.get_or_init(|| shape) {
            own.blocker = Some(Blocker { address: address.to_string().into(), cause: Cause::Deferral });
            phase.deferred(address, resource.map(|it| &**it), hold);
        } else if slot.members.borrow().values().any(|it| it.each.get().is_none())
            || slot.children.borrow().values().any(|it| self.module(*it).each.get().is_none())
        {
            return Err(changed_since_plan(&address).into());
        } else {
            phase.expanded(module, node);
        }
        Ok(own)
    }

    fn call_value(&self, module: &ModuleInstance, call: NodeId) -> Value {
        let slot = module.slot(self.graph, call);
        let children = slot.children.borrow();
        // As in the peers, a repeated module without outputs counts as having no instances.
        let is_listed = |key: &InstanceKey, number: usize| {
            key.is_none() || !self.graph.names[self.module(number).id].outputs.is_empty()
        };
        let instances =
            children.iter().filter(|(key, number)| is_listed(key, **number)).map(|(key, number)| {
                let child = self.module(*number);
                let value = |node: &NodeId| {
                    child.slot(self.graph, *node).value.get().cloned().unwrap_or_else(Value::dynamic)
                };
                (
                    key.clone(),
                    Value::object(
                        self.graph.names[child.id]
                            .outputs
                            .iter()
                            .map(|(name, node)| (name.clone(), value(node))),
                    ),
                )
            });
        slot.shape.get().map_or_else(Value::dynamic, |shape| shape.gather(instances))
    }

    fn import(&self, phase: &impl Phase<'w>, import: &Import, frame: &Frame) -> Outcome<()> {
        if self.stage != Stage::Plan {
            return Ok(());
        }
        for each in import_instances(import, frame)? {
            let frame = frame.with_each(&each);
            let to = Target::from_traversal(&resolve_address(&import.to, &frame)?)
                .ok()
                .and_then(|to| to.instance());
            let unknown_key = || {
                Diagnostic::error("Invalid import address", "Its keys must be known when planning.")
                    .at(import.to.span)
            };
            let id = convert(&evaluate(&import.id, &frame)?, &Type::String)
                .ok()
                .filter(|id| id.marks().is_empty());
            let id = id.as_ref().and_then(Value::as_str).filter(|id| !id.is_empty()).ok_or_else(|| {
                let detail = "It must be text that is known when planning, and neither empty nor sensitive.";
                Diagnostic::error("Invalid import id argument", detail).at(import.id.span)
            })?;
            phase.import(to.ok_or_else(unknown_key)?, id.into(), import.span)?;
        }
        Ok(())
    }
}

/// Unlike a resource's, an import's `for_each` may be any collection: its keys name nothing.
fn import_instances(import: &Import, frame: &Frame) -> Outcome<Vec<Each>> {
    let Some(expr) = &import.for_each else { return Ok(vec![Each::None]) };
    let value = evaluate(expr, frame)?;
    let entry = |key: Value, item: &Value| Each::Entry(key, Some(item.clone().marked(value.marks())));
    match (value.entries(), value.items(), value.ty()) {
        (Some(entries), ..) => {
            Ok(entries.iter().map(|(key, item)| entry(Value::string(key.clone()), item)).collect())
        }
        (_, Some(items), Type::Set(_)) => Ok(items.iter().map(|item| entry(item.clone(), item)).collect()),
        (_, Some(items), _) => {
            Ok(items.iter().enumerate().map(|(index, item)| entry(Value::number(index), item)).collect())
        }
        _ => Err(Diagnostic::error(
            "Invalid for_each argument",
            "It must be a collection that is known when planning.",
        )
        .at(expr.span)
        .into()),
    }
}

pub(crate) fn changed_since_plan(address: &dyn std::fmt::Display) -> Diagnostic {
    let detail = format!(
        "The instances of {address} are not those of the plan. A file that it reads may have changed. Plan again."
    );
    Diagnostic::error("The plan no longer fits", detail)
}

//! Whether a provider's plan respects the configuration.

use trueform_value::{PathError, Step, Type, Value};

use crate::parts::{Faults, children, count, identical, part};
use crate::{Attribute, Block, NestedBlock, Nesting};

/// Finds where `planned` departs from `config` in a way that no provider may.
///
/// A configured value is planned as written, or as in `prior` if the provider holds the two equivalent. An
/// unset one stays null unless it is computed. Nested objects are neither added nor dropped. The contents
/// of sets go unchecked, since nothing pairs their elements reliably.
pub fn check_plan(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<PathError> {
    let mut faults = Faults::default();
    Versions { prior: prior.clone(), config: config.clone(), planned: planned.clone() }
        .object(block, &mut faults);
    faults.found
}

/// One place in the three values.
struct Versions {
    prior: Value,
    config: Value,
    planned: Value,
}

const UNKNOWN_BLOCK: &str = "a block is planned as unknown, which only its attributes may be";

impl Versions {
    fn part(&self, step: &Step, ty: &Type) -> Self {
        let [prior, config, planned] = [&self.prior, &self.config, &self.planned].map(|v| part(v, step, ty));
        Self { prior, config, planned }
    }

    /// Whether there is something to look into, on both sides.
    fn both_exist(&self, faults: &mut Faults) -> bool {
        match (self.config.is_null(), self.planned.is_null()) {
            (false, false) => return true,
            (false, true) => faults.add("it is configured, but planned as null"),
            (true, false) => faults.add("it is planned, but not configured"),
            (true, true) => {}
        }
        false
    }

    fn object(&self, block: &Block, faults: &mut Faults) {
        if identical(&self.planned, &self.config) || !self.both_exist(faults) {
            return;
        }
        for (name, attribute) in &block.attributes {
            let step = Step::Attr(name.clone());
            let here = self.part(&step, &attribute.ty);
            faults.at(step, |faults| here.attribute(attribute, faults));
        }
        for (name, nested) in &block.blocks {
            let step = Step::Attr(name.clone());
            let here = self.part(&step, &nested.ty());
            faults.at(step, |faults| here.blocks(nested, faults));
        }
    }

    fn attribute(&self, attribute: &Attribute, faults: &mut Faults) {
        let Self { prior, config, planned } = self;
        let providers_choice = attribute.computed && (config.is_null() || !attribute.optional);
        let withheld = attribute.write_only && planned.is_null();
        let keeps_prior = || !config.is_null() && !prior.is_null() && identical(planned, prior);
        if providers_choice || withheld || identical(planned, config) || keeps_prior() {
            return;
        }
        match &attribute.nested {
            _ if config.is_null() && planned.is_null() => {}
            _ if config.is_null() => {
                faults.add("it has a planned value, but is neither configured nor computed")
            }
            None if prior.is_null() => faults.add("the planned value is not the configured one"),
            None => faults.add("the planned value is neither the configured one nor the prior one"),
            Some(_) if !self.both_exist(faults) => {}
            Some(_) if !planned.is_known() => faults.add("it is configured, but planned as unknown"),
            Some(nested) if nested.nesting == Nesting::Set => self.set_size(faults),
            Some(nested) => self.paired_objects(nested.nesting, &nested.block, faults),
        }
    }

    fn blocks(&self, nested: &NestedBlock, faults: &mut Faults) {
        let Self { config, planned, .. } = self;
        let many = !nested.nesting.is_single();
        if identical(planned, config) {
        } else if !config.is_known() {
            faults.add("the configured blocks are not known yet, but the planned ones are");
        } else if !planned.is_known() || (many && children(planned).any(|(_, block)| !block.is_known())) {
            faults.add(UNKNOWN_BLOCK);
        } else if many && planned.is_null() {
            faults.add("the blocks are planned as null, where an empty collection stands for none");
        } else if nested.nesting != Nesting::Set {
            self.paired_objects(nested.nesting, &nested.block, faults);
        }
    }

    fn paired_objects(&self, nesting: Nesting, block: &Block, faults: &mut Faults) {
        if nesting.is_single() {
            return self.object(block, faults);
        }
        if !self.config.is_known() {
            return faults.add("the configured elements are not known yet, but the planned ones are");
        }
        if count(&self.planned) != count(&self.config) {
            return self.miscounted(faults);
        }
        for (step, _) in children(&self.config) {
            let here = self.part(&step, &block.ty);
            faults.at(step, |faults| here.object(block, faults));
        }
    }

    /// Elements with unknowns may turn out equal, so such a set may be smaller than it looks.
    fn set_size(&self, faults: &mut Faults) {
        let sizes = |set: &Value| match set.as_unknown() {
            Some(_) => (0, usize::MAX),
            None if set.is_wholly_known() => (count(set), count(set)),
            None => (1, count(set)),
        };
        let (planned, configured) = (sizes(&self.planned), sizes(&self.config));
        if planned.1 < configured.0 || configured.1 < planned.0 {
            self.miscounted(faults);
        }
    }

    fn miscounted(&self, faults: &mut Faults) {
        let (planned, configured) = (count(&self.planned), count(&self.config));
        faults.add(format!("the plan has {planned} of these, but the configuration {configured}"));
    }
}

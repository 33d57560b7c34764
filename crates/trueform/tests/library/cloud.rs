//! A platform in memory, and a provider for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use trueform::provider::{Delete, Diff, Failure, Found, List, Live, Node, Provider, Schema, Stamp, Values};

#[derive(Clone, Debug)]
pub struct Thing {
    pub type_name: &'static str,
    pub inputs: Values,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Cloud {
    pub things: Arc<Mutex<BTreeMap<String, Thing>>>,
    calls: Arc<Mutex<Vec<(&'static str, String)>>>,
}

impl Cloud {
    pub fn names(&self) -> Vec<String> {
        self.things.lock().unwrap().keys().cloned().collect()
    }

    pub fn thing(&self, name: &str) -> Thing {
        self.things.lock().unwrap()[name].clone()
    }

    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut Thing)) {
        edit(self.things.lock().unwrap().get_mut(name).unwrap());
    }

    /// Takes the calls made so far, and returns those of the given operations as "OPERATION NAME".
    pub fn take_calls(&self, operations: &[&str]) -> Vec<String> {
        let calls = std::mem::take(&mut *self.calls.lock().unwrap());
        let wanted = calls.into_iter().filter(|(operation, _)| operations.contains(operation));
        wanted.map(|(operation, name)| format!("{operation} {name}")).collect()
    }

    pub fn take_changes(&self) -> Vec<String> {
        self.take_calls(&["apply", "delete"])
    }
}

type Hook = Box<dyn Fn(&str, &Node) -> Result<(), Failure> + Send + Sync>;

/// Its fields are the ways in which a test can make it differ.
pub struct Things {
    pub cloud: Cloud,
    pub type_name: &'static str,
    pub deletes: bool,
    pub settles: bool,
    pub outputs: fn(&str) -> Value,
    /// Runs first in each operation, and is told which.
    pub hook: Hook,
}

impl Things {
    pub fn of(cloud: &Cloud) -> Self {
        Self {
            cloud: cloud.clone(),
            type_name: "acme_thing",
            deletes: true,
            settles: true,
            outputs: |name| json!({ "url": format!("http://{name}.test") }),
            hook: Box::new(|_, _| Ok(())),
        }
    }

    pub fn hooked(self, hook: impl Fn(&str, &Node) -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        Self { hook: Box::new(hook), ..self }
    }

    /// Returns the name under which the cloud has the node's object.
    fn begin(&self, operation: &'static str, node: &Node) -> Result<String, Failure> {
        let name = node.text("name")?;
        self.cloud.calls.lock().unwrap().push((operation, name.to_owned()));
        (self.hook)(operation, node)?;
        Ok(if self.type_name == "acme_thing" {
            name.to_owned()
        } else {
            format!("{}/{name}", self.type_name)
        })
    }

    fn outputs_of(&self, inputs: &Values) -> Values {
        serde_json::from_value((self.outputs)(inputs["name"].as_str().unwrap())).unwrap()
    }

    fn live(&self, thing: &Thing) -> Live {
        let mut live = Live::new().input("value", Value::Null).stamp(Stamp::from_tags(&thing.tags));
        live.inputs.extend(thing.inputs.clone());
        live.outputs = self.outputs_of(&thing.inputs);
        live
    }
}

impl Provider for Things {
    fn schema(&self) -> Schema {
        let inputs = Schema::new().key("name").optional_input("value").optional_input("token");
        inputs.sensitive("token").stable_output("url").output("extra")
    }

    fn read(&self, node: &Node) -> Result<Found, Failure> {
        let name = self.begin("read", node)?;
        Ok(self
            .cloud
            .things
            .lock()
            .unwrap()
            .get(&name)
            .map_or(Found::Absent, |it| Found::Present(self.live(it))))
    }

    fn diff(&self, node: &Node, live: &Live) -> Diff {
        self.begin("diff", node).unwrap();
        match self.settles {
            true if *node.inputs() == live.inputs => Diff::Noop,
            true => Diff::Update("it has drifted".into()),
            false => Diff::Update("it is restless".into()),
        }
    }

    fn apply(&self, node: &Node, stamp: &Stamp) -> Result<Values, Failure> {
        let name = self.begin("apply", node)?;
        let thing = Thing { type_name: self.type_name, inputs: node.inputs().clone(), tags: stamp.to_tags() };
        self.cloud.things.lock().unwrap().insert(name, thing);
        (self.hook)("applied", node)?;
        Ok(self.outputs_of(node.inputs()))
    }

    fn as_delete(&self) -> Option<&dyn Delete> {
        self.deletes.then_some(self)
    }

    fn as_list(&self) -> Option<&dyn List> {
        Some(self)
    }
}

impl Delete for Things {
    fn delete(&self, node: &Node) -> Result<(), Failure> {
        let name = self.begin("delete", node)?;
        self.cloud.things.lock().unwrap().remove(&name);
        Ok(())
    }
}

impl List for Things {
    fn list(&self, scan: &Node) -> Result<Vec<Live>, Failure> {
        self.cloud.calls.lock().unwrap().push(("list", self.type_name.to_owned()));
        (self.hook)("list", scan)?;
        let things = self.cloud.things.lock().unwrap();
        Ok(things.values().filter(|it| it.type_name == self.type_name).map(|it| self.live(it)).collect())
    }
}

//! What the library offers of the SDK and of components.

use trueform::components::{Component, Phase, Rule, Rules, Step};
use trueform::sdk::Provider;
use trueform::sdk::prelude::*;
use trueform::{Action, Engine};

#[derive(Model)]
struct Echo {
    text: String,
    #[tf(computed)]
    loud: Maybe<String>,
}

impl Resource for Echo {
    const NAME: &str = "echo";
    type Client = ();

    async fn create(self, _: Context) -> Result<Self> {
        Ok(Self { loud: self.text.to_uppercase().into(), ..self })
    }

    async fn read(self, _: Context) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn update(self, _: Self, cx: Context) -> Result<Self> {
        self.create(cx).await
    }

    async fn delete(self, _: Context) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_provider_written_with_the_sdk_runs_in_process() {
    let dir = tempfile::tempdir().unwrap();
    let main = r#"
        terraform {
          required_providers {
            valley = { source = "acme/valley" }
          }
        }
        resource "valley_echo" "a" { text = "hello" }"#;
    std::fs::write(dir.path().join("main.tf"), main).unwrap();
    let engine =
        Engine::new(dir.path()).sdk_provider(Provider::with_client("acme/valley", ()).resource::<Echo>());
    assert_eq!(engine.apply().unwrap().outputs["valley_echo.a"]["loud"], "HELLO");
    assert_eq!(engine.plan().unwrap().steps[0].action, Action::Noop);
}

#[test]
fn a_rule_of_ones_own_yields_units() {
    let component =
        Component::new("api", [Phase::new("deploy", [Step::new("nomad-run").input("job", "api").into()])]);
    assert_eq!(Rules::default().units(&component), []);
    let units = Rules::default().with(Rule::new("nomad-run", "job", "nomad")).units(&component);
    assert_eq!(Vec::from_iter(units.iter().map(|it| (&*it.unit, &*it.lexicon))), [("api", "nomad")]);
}

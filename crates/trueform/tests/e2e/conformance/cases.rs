//! Plays a case with both engines, comparing after each step, and then destroys what they made.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Mismatches;
use super::case::{self, Stage, Step};
use super::facts::{Facts, differences};
use super::masks::Masks;
use super::side::{Failure, PLAN_FILE, Side};
use crate::support::Engine::{self, OpenTofu, Trueform};

/// Stops at the first step that differs.
pub fn check(path: &Path) -> Mismatches {
    compare(path).unwrap_or_else(|problem| vec![problem])
}

fn compare(path: &Path) -> Result<Mismatches, String> {
    let steps = case::parse(&fs::read_to_string(path).unwrap())?;
    let (mut theirs, mut ours) = (Player::new(OpenTofu), Player::new(Trueform));
    for (number, step) in (1..).zip(&steps) {
        let name = format!("step {number}");
        let in_step = |problem: String| format!("{name}: {problem}");
        let expected = theirs.play(step, number).map_err(in_step)?;
        let mut mismatches = differences(&name, &expected, &ours.play(step, number).map_err(in_step)?);
        if mismatches.is_empty() && !step.fails_at(Stage::Plan) {
            mismatches =
                compare_next_plans(&name, &theirs.side, &ours.side, &step.variables()).map_err(in_step)?;
        }
        if !mismatches.is_empty() {
            return Ok(mismatches);
        }
    }
    let variables = steps.last().unwrap().variables();
    Ok(differences("destroy", &theirs.destroy(&variables)?, &ours.destroy(&variables)?))
}

/// On either state, either engine must plan what OpenTofu plans on its own.
fn compare_next_plans(
    step: &str,
    theirs: &Side,
    ours: &Side,
    variables: &[String],
) -> Result<Mismatches, String> {
    let mut plans = Vec::new();
    for (planner, owner) in [(OpenTofu, ours), (Trueform, theirs), (Trueform, ours)] {
        let what = format!("{step}, {planner} planning on {}'s state,", owner.engine);
        plans.push((what, next_actions(planner, owner, variables)?));
    }
    // The states were found equal, so when all three plans find nothing to do, the slow fourth would too.
    let first = &plans[0].1;
    if first.values().all(|actions| actions == r#"["no-op"]"#) && plans.iter().all(|(_, plan)| plan == first)
    {
        return Ok(Vec::new());
    }
    let expected = next_actions(OpenTofu, theirs, variables)?;
    Ok(plans.iter().flat_map(|(what, plan)| differences(what, &expected, plan)).collect())
}

fn next_actions(planner: Engine, owner: &Side, variables: &[String]) -> Result<Facts, String> {
    match owner.hand_to(planner).plan(variables) {
        Ok(changes) => {
            Ok(changes.into_iter().map(|(address, it)| (address, it["actions"].to_string())).collect())
        }
        Err(failure) if failure.is_refusal() => Ok([("the plan".into(), "a refusal".into())].into()),
        Err(failure) => Err(failure.to_string()),
    }
}

struct Player {
    side: Side,
    masks: Masks,
}

impl Player {
    fn new(engine: Engine) -> Self {
        Self { side: Side::new(engine), masks: Masks::default() }
    }

    /// Returns what the step showed, or how it departed from its script.
    fn play(&mut self, step: &Step, number: usize) -> Result<Facts, String> {
        self.prepare(step)?;
        let mut seen = Map::new();
        let plan = self.expect(step, Stage::Plan, self.side.plan(&step.args))?;
        if let Some(plan) = &plan {
            seen.insert("plan".into(), json!(plan));
            if self.expect(step, Stage::Apply, self.side.run(&format!("apply {PLAN_FILE}"), &[]))?.is_some() {
                seen.insert("outputs".into(), self.side.json("output -json").map_err(|it| it.to_string())?);
            }
        }
        if let Some(script) = &step.after {
            let ended = self.side.shell("-c", script);
            let lines = Vec::from_iter(ended.stdout.lines());
            seen.insert("after".into(), json!({ "status": ended.status.code(), "stdout": lines }));
        }
        let state = self.side.state();
        self.masks.learn(&plan.unwrap_or_default(), &state, &self.side.workspace_prefix(), number);
        Ok(self.facts(seen, state))
    }

    fn prepare(&mut self, step: &Step) -> Result<(), String> {
        step.files.iter().for_each(|(name, body)| self.side.project.write(name, body));
        self.side.env.clone_from(&step.env);
        match step.before.as_ref().map(|script| self.side.shell("-ec", script)) {
            Some(ended) if !ended.status.success() => {
                Err(format!("`before` with {}: {ended}", self.side.engine))
            }
            _ => Ok(()),
        }
    }

    /// Gives nothing for a refusal that the step calls for.
    fn expect<T>(&self, step: &Step, stage: Stage, outcome: Result<T, Failure>) -> Result<Option<T>, String> {
        let engine = self.side.engine;
        match (outcome, step.fails.as_ref().filter(|_| step.fails_at(stage))) {
            (Ok(value), None) => Ok(Some(value)),
            (Ok(_), Some(_)) => Err(format!("{engine} passed the stage {stage:?}, which must fail")),
            // The text only guards the case against failing for another reason. Our wording is our own.
            (Err(failure), Some((_, text))) if engine == OpenTofu && !failure.0.mentions(text) => {
                Err(format!("expected {text:?} from {failure}"))
            }
            (Err(failure), Some(_)) if failure.is_refusal() => Ok(None),
            (Err(failure), _) => Err(failure.to_string()),
        }
    }

    fn destroy(&self, variables: &[String]) -> Result<Facts, String> {
        self.side.run("destroy -auto-approve", variables).map_err(|failure| failure.to_string())?;
        Ok(self.facts(Map::new(), self.side.state()))
    }

    fn facts(&self, mut seen: Map<String, Value>, state: Map<String, Value>) -> Facts {
        let order = fs::read_to_string(self.side.project.path("order.log")).unwrap_or_default();
        seen.insert("order.log".into(), order.lines().collect());
        seen.insert("state".into(), state.into());
        self.masks.apply(&seen.into(), &self.side.project.dir())
    }
}

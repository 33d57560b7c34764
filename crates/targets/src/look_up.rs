//! Finding an object by its name, and confirming that there is none.

use trueform_observe::Reason;
use trueform_provider::{Nature, Object, Problem, Provider};
use trueform_value::Value;

use crate::fields;
use crate::table::{SecondRead, Texts, says};
use crate::target::{Target, outcome};

/// AWS imports from another region than the provider's by `ID@REGION`.
const REGION_SEPARATOR: char = '@';

/// A refusal or a crash proves nothing, whatever else its text says.
fn means_absent(problem: &Problem, phrases: Texts) -> bool {
    problem.reason.is_none() && problem.nature == Nature::Ordinary && says(problem, phrases)
}

impl Target {
    pub fn import_id(&self, type_name: &str, object: &Value) -> Option<String> {
        let mut decidable =
            self.table.look_up(type_name)?.ids.iter().take_while(|id| !fields::awaits(id, object));
        let id = decidable.find_map(|id| fields::fill(id, object))?;
        let Some(region) = fields::at(object, "region").filter(|_| self.has_argument(type_name, "region"))
        else {
            return Some(id);
        };
        let (region, usual) = (region.as_str()?, self.configured().and_then(|configured| configured.region));
        let is_usual = region.is_empty() || usual.as_deref() == Some(region);
        Some(if is_usual { id } else { format!("{id}{REGION_SEPARATOR}{region}") })
    }

    pub async fn find(&self, type_name: &str, id: &str) -> Result<Option<Object>, Problem> {
        let row = self.table.look_up(type_name).ok_or_else(|| {
            Problem::error("No look-up", format!("{type_name} cannot be looked up by name."))
        })?;
        let imported = match outcome(self.import(type_name, id).await) {
            Ok(imported) => imported,
            Err(problem) if means_absent(&problem, row.absent) => Vec::new(),
            Err(problem) => return Err(problem),
        };
        let found = match imported.iter().find(|object| !object.value.is_null()) {
            Some(object) => self.refreshed(type_name, object).await?,
            None => None,
        };
        let import_was_witness = imported.is_empty()
            && self.table.witness(type_name).is_some_and(|row| matches!(row.read, SecondRead::Import));
        if found.is_none() && !import_was_witness {
            self.confirm_absence(type_name, id).await?;
        }
        Ok(found)
    }

    pub async fn confirm_absence(&self, type_name: &str, id: &str) -> Result<(), Problem> {
        let Some(witness) = self.table.witness(type_name) else { return Ok(()) };
        let second_read = match witness.read {
            SecondRead::Import => outcome(self.import(type_name, id).await).map(drop),
            SecondRead::Data { source, id_argument, fixed } => {
                let mut arguments = match id.rsplit_once(REGION_SEPARATOR) {
                    Some((name, region)) => vec![(id_argument, name), ("region", region)],
                    None => vec![(id_argument, id)],
                };
                arguments.extend(fixed);
                let arguments =
                    Vec::from_iter(arguments.iter().map(|&(path, text)| (path, Value::string(text))));
                self.ask(source, &arguments).await.map(drop)
            }
        };
        match second_read {
            Err(problem) if means_absent(&problem, witness.absent) => Ok(()),
            Err(problem) => Err(problem),
            Ok(()) => Err(Problem {
                reason: Some(Reason::ReadFailed),
                ..Problem::error(
                    "The provider's reads disagree",
                    format!("It reported {id:?} as gone, but a second read found it."),
                )
            }),
        }
    }
}

//! A spec's variables and environment, with the values that its Secrets have for them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;
use trueform::Engine;
use trueform_plan::Secrets;
use trueform_value::{Marks, Value};

use super::finding::{Finding, Reason};
use super::namespace::Referenced;
use super::resource::{Assignment, Spec};

/// Beside those that begin with `TF_LOG`, which would send a provider's requests to the controller's log.
const RESERVED: [&str; 3] = ["TF_DATA_DIR", "TF_REATTACH_PROVIDERS", "TF_WORKSPACE"];

#[derive(Serialize)]
enum Given {
    Plain(Json),
    Secret(String),
}

/// Not `Debug`, since it holds secrets.
#[derive(Serialize)]
pub struct Inputs {
    workspace: String,
    variables: Vec<(String, Given)>,
    backend_config: Vec<(String, String)>,
    pub env: BTreeMap<String, String>,
    /// The keys of `source.git.secretRef`.
    pub git: BTreeMap<String, String>,
}

struct Reader<'r> {
    referenced: &'r Referenced,
    secrets: &'r Secrets,
}

fn invalid(message: String) -> Finding {
    Finding::new(Reason::InvalidSpec, message)
}

fn unavailable(message: String) -> Finding {
    Finding::new(Reason::InputUnavailable, message)
}

impl Inputs {
    /// `secrets` learns every value that comes from a Secret.
    pub fn of(spec: &Spec, referenced: &Referenced, secrets: &Secrets) -> Result<Self, Finding> {
        if let Some(own) = spec.outputs_secret.as_ref().filter(|it| spec.secret_names().contains(&*it.name)) {
            return Err(invalid(format!(
                "The Secret {} is both an input and the outputsSecret. Name another for one of them.",
                own.name
            )));
        }
        let reader = Reader { referenced, secrets };
        let mut env = BTreeMap::new();
        for source in &spec.env_from {
            let all = reader.whole(&source.secret_ref.name)?;
            env.extend(all.into_iter().map(|(key, text)| (format!("{}{key}", source.prefix), text)));
        }
        env.extend(reader.texts("env", &spec.env)?);
        for (name, text) in &env {
            if name.starts_with("TF_LOG") || RESERVED.contains(&&**name) {
                return Err(invalid(format!(
                    "The environment variable {name} is the controller's to set. Remove it."
                )));
            } else if name.contains(['=', '\0']) || text.contains('\0') {
                return Err(invalid(format!(
                    "{name:?} cannot be an environment variable. Remove any = from its name, and any NUL."
                )));
            }
        }
        let of_git = spec.source.git.as_ref().and_then(|git| git.secret_ref.as_ref());
        Ok(Self {
            workspace: spec.workspace.clone(),
            variables: reader.values("variables", &spec.variables)?,
            backend_config: reader.texts("backendConfig", &spec.backend_config)?,
            env,
            git: of_git.map(|it| reader.whole(&it.name)).transpose()?.unwrap_or_default(),
        })
    }

    /// All but the environment.
    pub fn give_to(&self, engine: Engine) -> Engine {
        let engine = self.variables.iter().fold(
            engine.workspace(&self.workspace),
            |engine, (name, value)| match value {
                Given::Plain(value) => engine.variable(name, value.clone()),
                Given::Secret(text) => engine.variable_text(name, text),
            },
        );
        self.backend_config.iter().fold(engine, |engine, (name, text)| engine.backend_config(name, text))
    }
}

impl Reader<'_> {
    fn keys(&self, secret: &str) -> Result<&BTreeMap<String, k8s_openapi::ByteString>, Finding> {
        let missing = || {
            unavailable(format!(
                "There is no Secret {secret} in this namespace. Create it, or correct the name."
            ))
        };
        self.referenced.secrets.get(secret).ok_or_else(missing)
    }

    fn key(&self, secret: &str, key: &str) -> Result<String, Finding> {
        let bytes = self.keys(secret)?.get(key);
        let bytes = bytes.ok_or_else(|| {
            unavailable(format!("The Secret {secret} has no key {key:?}. Add it, or correct the name."))
        })?;
        let text = trueform_os::files::decode(&bytes.0).map_err(|_| {
            unavailable(format!("The key {key:?} of the Secret {secret} is not text. Store it in Base64."))
        })?;
        [&*text, text.trim()]
            .into_iter()
            .for_each(|it| self.secrets.learn(&Value::string(it).marked(Marks::SENSITIVE)));
        Ok(text)
    }

    fn whole(&self, secret: &str) -> Result<BTreeMap<String, String>, Finding> {
        self.keys(secret)?.keys().map(|key| Ok((key.clone(), self.key(secret, key)?))).collect()
    }

    fn values(&self, field: &str, all: &[Assignment]) -> Result<Vec<(String, Given)>, Finding> {
        let value = |Assignment { name, value, value_from }: &Assignment| {
            let given = match (value, value_from.as_ref().map(|it| &it.secret_key_ref)) {
                (Some(value), None) => Given::Plain(value.clone()),
                (None, Some(reference)) => Given::Secret(self.key(&reference.name, &reference.key)?),
                _ => {
                    return Err(invalid(format!(
                        "In spec.{field}, give {name:?} either a value or a valueFrom. A null is no value."
                    )));
                }
            };
            Ok((name.clone(), given))
        };
        all.iter().map(value).collect()
    }

    fn texts(&self, field: &str, all: &[Assignment]) -> Result<Vec<(String, String)>, Finding> {
        let text = |(name, given)| match given {
            Given::Secret(text) | Given::Plain(Json::String(text)) => (name, text),
            Given::Plain(other) => (name, super::outputs::as_text(&other)),
        };
        Ok(self.values(field, all)?.into_iter().map(text).collect())
    }
}

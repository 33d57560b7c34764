//! Vault's API for secrets and policies, as a target that has an address and no identity.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::support::Project;
use crate::support::mock::Server;

#[derive(Default)]
pub struct Contents {
    /// By id.
    pub things: BTreeMap<String, String>,
    /// The status that the next so many requests get.
    pub failure: Option<(u16, usize)>,
}

pub struct Things {
    pub server: Server,
    contents: Arc<Mutex<Contents>>,
}

impl Things {
    pub fn start() -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        let shared = contents.clone();
        let server = Server::start(move |request| {
            let Contents { things, failure } = &mut *shared.lock().unwrap();
            let id = request.path.rsplit('/').next().unwrap();
            if id == "lookup-self" {
                return (200, r#"{"data":{}}"#.to_owned());
            }
            if let Some((status, left @ 1..)) = failure {
                *left -= 1;
                return (*status, r#"{"errors":[]}"#.to_owned());
            }
            match &*request.method {
                "GET" => match things.get(id) {
                    Some(thing) => return (200, format!(r#"{{"data":{thing}}}"#)),
                    None => return (404, r#"{"errors":[]}"#.to_owned()),
                },
                "DELETE" => things.remove(id),
                _ => things.insert(id.to_owned(), request.body.clone()),
            };
            (204, String::new())
        });
        Self { server, contents }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    pub fn ids(&self) -> Vec<String> {
        self.contents().things.keys().cloned().collect()
    }

    /// Initialised, with `var.size` things here, whose address is in the environment.
    pub fn project(&self, size: usize) -> Project {
        let mut project = Project::new(&format!(
            r#"
            variable "size" {{ default = {size} }}
            variable "timeout" {{ default = 10 }}
            resource "vault_kv_secret" "t" {{
              count     = var.size
              path      = "things/t${{count.index}}"
              data_json = jsonencode({{ colour = "blue" }})
            }}
            "#
        ));
        project.write("provider.tf", &provider("max_lease_ttl_seconds = var.timeout"));
        project.set_env("VAULT_ADDR", &self.server.url);
        project.trueform("init").exits(0);
        project
    }
}

pub fn provider(argument: &str) -> String {
    format!(
        r#"
        provider "vault" {{
          token                  = "dummy"
          skip_child_token       = true
          skip_get_vault_version = true
          max_retries            = 0
          {argument}
        }}"#
    )
}

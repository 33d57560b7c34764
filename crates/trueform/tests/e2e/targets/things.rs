//! A small REST server for the restapi provider, which has an address and no identity.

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
            if let Some((status, left @ 1..)) = failure {
                *left -= 1;
                return (*status, "{}".to_owned());
            }
            let id = request.path.rsplit('/').next().unwrap();
            let found = match &*request.method {
                "GET" => things.get(id).cloned(),
                "DELETE" => things.remove(id),
                _ => {
                    let thing: serde_json::Value = serde_json::from_str(&request.body).unwrap();
                    things.insert(thing["id"].as_str().unwrap().to_owned(), request.body.clone());
                    Some(request.body.clone())
                }
            };
            found.map_or((404, "{}".to_owned()), |body| (200, body))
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
            resource "restapi_object" "t" {{
              count = var.size
              path  = "/things"
              data  = jsonencode({{ id = "t${{count.index}}" }})
            }}
            "#
        ));
        project.write(
            "provider.tf",
            "provider \"restapi\" {\n timeout = var.timeout\n write_returns_object = true\n}\n",
        );
        project.set_env("REST_API_URI", &self.server.url);
        project.trueform("init").exits(0);
        project
    }
}

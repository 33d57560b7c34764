//! A server for the restapi provider. It chooses the ids, so an object that no record names cannot be looked up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::mock::Server;

#[derive(Default)]
pub struct Contents {
    /// By id.
    pub objects: BTreeMap<String, Value>,
    /// The creates, updates and deletes that were made, whether or not they have been answered.
    pub changes: usize,
    /// The status that a create gets, though it is made.
    pub create_status: Option<u16>,
    /// While this is set, a change is made and not answered.
    pub holds_answers: bool,
    /// The same for the changes of the client with this `x-client` header.
    pub holds_answers_to: Option<String>,
    /// How many answers are being held.
    pub held: usize,
    /// What the `authorization` header must be.
    pub token: Option<String>,
}

pub struct Cloud {
    pub server: Server,
    contents: Arc<Mutex<Contents>>,
}

impl Cloud {
    pub fn start() -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        let shared = contents.clone();
        let server = Server::start(move |request| {
            let mut contents = shared.lock().unwrap();
            let named = request.path.strip_prefix("/objects/").map(String::from);
            if contents.token.as_deref().is_some_and(|token| request.header("authorization") != Some(token)) {
                let error =
                    format!("permission denied for {}", request.header("authorization").unwrap_or_default());
                return (403, json!({ "error": error }).to_string());
            } else if request.method == "GET" {
                let found = contents.objects.get(&named.unwrap());
                return found.map_or((404, "{}".to_owned()), |object| (200, object.to_string()));
            }
            contents.changes += 1;
            let (number, status) = (contents.changes, contents.create_status.filter(|_| named.is_none()));
            let id = named.unwrap_or(format!("o{number}"));
            let mut object: Value = serde_json::from_str(&request.body).unwrap_or(json!({}));
            object["id"] = json!(id);
            match &*request.method {
                "DELETE" => contents.objects.remove(&id),
                _ => contents.objects.insert(id, object.clone()),
            };
            drop(contents);
            std::thread::sleep(Duration::from_millis(number as u64 * 17 % 50));
            let holds = |it: &Contents| {
                it.holds_answers
                    || it.holds_answers_to.as_deref().is_some_and(|it| request.header("x-client") == Some(it))
            };
            if holds(&shared.lock().unwrap()) {
                shared.lock().unwrap().held += 1;
                while holds(&shared.lock().unwrap()) {
                    std::thread::sleep(Duration::from_millis(10));
                }
                shared.lock().unwrap().held -= 1;
            }
            (status.unwrap_or(200), object.to_string())
        });
        Self { server, contents }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    /// A configuration with a block for each name and its further arguments. A new `var.generation` replaces all,
    /// and those named in `creating_first` are created before they are destroyed.
    pub fn declaring(&self, blocks: &[(&str, &str)], creating_first: &[&str]) -> String {
        let block = |(name, arguments): &(&str, &str)| {
            let order = if creating_first.contains(name) { "create_before_destroy = true" } else { "" };
            format!(
                r#"
                resource "restapi_object" "{name}" {{
                  path                      = "/objects"
                  data                      = jsonencode({{ name = "{name}", generation = var.generation }})
                  ignore_all_server_changes = true
                  {arguments}
                  lifecycle {{
                    replace_triggered_by = [terraform_data.generation]
                    {order}
                  }}
                }}"#
            )
        };
        let (url, blocks) = (&self.server.url, String::from_iter(blocks.iter().map(block)));
        format!(
            "variable \"generation\" {{ default = \"0\" }}\n\
             resource \"terraform_data\" \"generation\" {{ input = var.generation }}\n\
             provider \"restapi\" {{\n uri = {url:?}\n write_returns_object = true\n}}\n{blocks}\n"
        )
    }
}

//! A model of CloudFormation for one stack, written from its API reference. It has what moto lacks:
//! operations that take time, fail and roll back, replacements, pages, `NoEcho` and drift detection.
//!
//! Templates are JSON. A resource named `Broken` fails, and one named `Fixed` is replaced when it changes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::mock::{Request, Server};

#[derive(Clone, Default, PartialEq)]
pub struct Content {
    pub template: Value,
    parameters: BTreeMap<String, String>,
    tags: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Model {
    pub account: &'static str,
    /// The code and message that every call of CloudFormation is refused with.
    pub refusal: Option<(&'static str, &'static str)>,
    /// Each description takes the first, and the last stays. With none there is no stack.
    pub statuses: VecDeque<&'static str>,
    pub content: Content,
    pub drifted: Option<&'static str>,
    /// The change set, and its execution status.
    proposed: Option<(Content, &'static str)>,
}

pub struct CloudFormation {
    pub server: Server,
    model: Arc<Mutex<Model>>,
}

impl CloudFormation {
    pub fn start() -> Self {
        let model = Arc::new(Mutex::new(Model { account: "111111111111", ..Model::default() }));
        let shared = model.clone();
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), model }
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }

    pub fn calls(&self, action: &str) -> usize {
        self.server.requests().iter().filter(|it| it.field("Action").as_deref() == Some(action)).count()
    }
}

/// An object's fields are elements, and a list's items are `member` elements.
fn xml(value: &Value) -> String {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|it| !it.1.is_null())
            .map(|(name, it)| format!("<{name}>{}</{name}>", xml(it)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| format!("<member>{}</member>", xml(item))).collect(),
        other => other.as_str().unwrap().replace('&', "&amp;").replace('<', "&lt;"),
    }
}

/// One item a page.
fn page(request: &Request, name: &str, items: &[Value]) -> Value {
    let at: usize = request.field("NextToken").map_or(0, |token| token.parse().unwrap());
    json!({ name: Vec::from_iter(items.get(at)), "NextToken": (at + 1 < items.len()).then(|| (at + 1).to_string()) })
}

impl Model {
    fn answer(&mut self, request: &Request) -> (u16, String) {
        let Some(action) = request.field("Action") else {
            // Cloud Control's GetResource.
            return match request.body.contains("taken") {
                true => (200, json!({ "ResourceDescription": { "Identifier": "taken" } }).to_string()),
                false => (
                    400,
                    json!({ "__type": "com.amazon.cloudapiservice#ResourceNotFoundException" }).to_string(),
                ),
            };
        };
        match self.act(&action, request) {
            Ok(result) => {
                (200, xml(&json!({ format!("{action}Response"): { format!("{action}Result"): result } })))
            }
            Err((code, message)) => (
                400,
                xml(
                    &json!({ "ErrorResponse": { "Error": { "Type": "Sender", "Code": code, "Message": message } } }),
                ),
            ),
        }
    }

    fn act(&mut self, action: &str, request: &Request) -> Result<Value, (&'static str, &'static str)> {
        Ok(match (action, self.refusal) {
            ("GetCallerIdentity", _) => json!({ "Account": self.account }),
            (_, Some(refusal)) => return Err(refusal),
            ("CreateChangeSet", _) => self.propose(request)?,
            _ if self.statuses.is_empty() => {
                return Err(("ValidationError", "Stack with id shop does not exist"));
            }
            ("DescribeStacks", _) => self.describe(),
            ("GetTemplate", _) => {
                json!({ "TemplateBody": format!("{:#}", self.content.template).replace(|it: char| !it.is_ascii(), "?") })
            }
            ("DescribeChangeSet", _) => self.describe_change_set(request),
            ("ExecuteChangeSet", _) => self.execute(),
            ("DeleteChangeSet", _) => {
                self.proposed = None;
                json!({})
            }
            ("DeleteStack", _) => {
                (self.statuses, self.content) =
                    (["DELETE_IN_PROGRESS", "DELETE_COMPLETE"].into(), Content::default());
                json!({})
            }
            ("ListStackResources", _) => {
                let resources = self.content.template["Resources"].as_object().into_iter().flatten().map(|(id, resource)| {
                    let drift = json!({ "StackResourceDriftStatus": if self.drifted == Some(id) { "MODIFIED" } else { "IN_SYNC" } });
                    json!({ "LogicalResourceId": id, "ResourceType": resource["Type"], "ResourceStatus": "CREATE_COMPLETE", "DriftInformation": drift })
                });
                page(request, "StackResourceSummaries", &Vec::from_iter(resources))
            }
            ("DescribeStackEvents", _) => {
                let event = |id, status, reason| json!({ "LogicalResourceId": id, "ResourceStatus": status, "ResourceStatusReason": reason });
                let events = [
                    event("Other", "CREATE_FAILED", "Resource creation cancelled"),
                    event("Broken", "CREATE_FAILED", "quota exceeded"),
                    event("shop", "UPDATE_IN_PROGRESS", "User Initiated"),
                    event("Old", "CREATE_FAILED", "long ago"),
                ];
                page(request, "StackEvents", &events)
            }
            ("DetectStackDrift", _) => json!({ "StackDriftDetectionId": "1" }),
            ("DescribeStackDriftDetectionStatus", _) => json!({ "DetectionStatus": "DETECTION_COMPLETE" }),
            _ => return Err(("ValidationError", "No updates are to be performed.")),
        })
    }

    fn describe(&mut self) -> Value {
        let status = self.statuses[0];
        if self.statuses.len() > 1 || status == "DELETE_COMPLETE" {
            self.statuses.pop_front();
        }
        let parameters = self.content.parameters.iter().map(|(name, value)| {
            let is_hidden = self.content.template["Parameters"][name]["NoEcho"] == true;
            json!({ "ParameterKey": name, "ParameterValue": if is_hidden { "****" } else { value } })
        });
        let tags = self.content.tags.iter().map(|(name, value)| json!({ "Key": name, "Value": value }));
        let (parameters, tags) = (Vec::from_iter(parameters), Vec::from_iter(tags));
        json!({ "Stacks": [{ "StackId": "arn:shop", "StackName": "shop", "StackStatus": status, "Parameters": parameters, "Tags": tags }] })
    }

    fn propose(&mut self, request: &Request) -> Result<Value, (&'static str, &'static str)> {
        match (request.field("ChangeSetType").as_deref(), self.statuses.back().copied()) {
            (Some("CREATE"), None | Some("REVIEW_IN_PROGRESS")) => {
                self.statuses = ["REVIEW_IN_PROGRESS"].into()
            }
            (Some("UPDATE"), Some(status))
                if !["ROLLBACK_COMPLETE", "REVIEW_IN_PROGRESS"].contains(&status) => {}
            _ => return Err(("ValidationError", "The stack is in a state that does not allow this")),
        }
        let pairs = |list: &str, [key, value]: [&str; 2]| {
            let pair = |at| {
                let name = request.field(&format!("{list}.member.{at}.{key}"))?;
                let value = request
                    .field(&format!("{list}.member.{at}.{value}"))
                    .unwrap_or_else(|| self.content.parameters[&name].clone());
                Some((name, value))
            };
            (1..).map_while(pair).collect()
        };
        let (parameters, tags) =
            (pairs("Parameters", ["ParameterKey", "ParameterValue"]), pairs("Tags", ["Key", "Value"]));
        let template = serde_json::from_str(&request.field("TemplateBody").unwrap()).unwrap();
        self.proposed = Some((Content { template, parameters, tags }, "UNAVAILABLE"));
        Ok(json!({ "Id": "arn:change", "StackId": "arn:shop" }))
    }

    fn describe_change_set(&mut self, request: &Request) -> Value {
        let (content, execution) = self.proposed.as_mut().unwrap();
        if *execution == "UNAVAILABLE" {
            *execution = "AVAILABLE";
            return json!({ "Status": "CREATE_IN_PROGRESS" });
        } else if *execution == "AVAILABLE" && *content == self.content {
            return json!({ "Status": "FAILED", "StatusReason": "The submitted information didn't contain changes." });
        }
        let changes = content.template["Resources"].as_object().unwrap().iter().filter_map(|(id, resource)| {
            let before = &self.content.template["Resources"][id];
            let (action, replacement) = if before.is_null() { ("Add", None) } else { ("Modify", Some(if id == "Fixed" { "True" } else { "False" })) };
            (before != resource).then(|| json!({ "ResourceChange": { "Action": action, "LogicalResourceId": id, "Replacement": replacement } }))
        });
        let mut reply = page(request, "Changes", &Vec::from_iter(changes));
        let is_running = *execution == "EXECUTE_COMPLETE" && self.statuses.len() > 1;
        (reply["Status"], reply["ExecutionStatus"]) =
            (json!("CREATE_COMPLETE"), json!(if is_running { "EXECUTE_IN_PROGRESS" } else { execution }));
        reply
    }

    /// The first description afterwards still has the old status.
    fn execute(&mut self) -> Value {
        let (content, execution) = self.proposed.as_mut().unwrap();
        *execution = "EXECUTE_COMPLETE";
        let fails = !content.template["Resources"]["Broken"].is_null();
        self.statuses.extend(match (self.statuses[0] == "REVIEW_IN_PROGRESS", fails) {
            (true, false) => ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"],
            (true, true) => ["ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"],
            (false, false) => ["UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_COMPLETE"],
            (false, true) => ["UPDATE_ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE"],
        });
        if !fails {
            self.content = content.clone();
        }
        json!({})
    }
}

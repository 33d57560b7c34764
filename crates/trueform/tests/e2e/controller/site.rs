//! A namespace with the chart installed, the replicas that serve it, and a git repository.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::{Ended, Engine, Namespace, Project, Running};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Site {
    pub namespace: Namespace,
    replicas: RefCell<Vec<Option<Running>>>,
    requests: Cell<usize>,
}

pub fn chart() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts/trueform")
}

/// The status, reason and message of a condition.
pub fn condition<'m>(module: &'m Value, name: &str) -> [&'m str; 3] {
    let found = module["status"]["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == name);
    ["status", "reason", "message"].map(|field| found.and_then(|it| it[field].as_str()).unwrap_or_default())
}

pub fn plan_id(module: &Value) -> &str {
    module["status"]["plan"]["id"].as_str().unwrap_or_else(|| panic!("no plan waits: {module:#}"))
}

pub fn from_secret(name: &str, secret: &str, key: &str) -> Value {
    json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": secret, "key": key } } })
}

fn quoted(json: &Value) -> String {
    shlex::try_quote(&json.to_string()).unwrap().into_owned()
}

impl Site {
    /// With one replica.
    pub fn new() -> Self {
        let site = Self::without_replicas();
        site.start("");
        site
    }

    pub fn without_replicas() -> Self {
        static DEFINED: Once = Once::new();
        let site =
            Self { namespace: Namespace::new(""), replicas: RefCell::default(), requests: Cell::new(0) };
        let project = &site.namespace.project;
        DEFINED.call_once(|| {
            project.write("crd.yaml", &project.trueform("controller -print-crd").exits(0).stdout);
            site.kubectl("apply --server-side --filename crd.yaml").exits(0);
            site.until("the definition", || site.kubectl("get rootmodules").status.success());
        });
        let values = "--set image.repository=image.test/trueform --set leaseDurationSeconds=20 \
             --set passEnv={TF_CLI_CONFIG_FILE,TF_VAR_client,CHECKPOINT_DISABLE,AWS_EC2_METADATA_DISABLED,GCE_METADATA_HOST}";
        site.namespace.helm(&format!("install trueform {} --skip-crds {values}", chart().display())).exits(0);
        let mut config = site.kubectl("config view --minify --raw --output=json").exits(0).json();
        config["users"][0]["user"] =
            json!({ "token": site.kubectl("create token trueform").exits(0).stdout.trim() });
        fs::write(project.beside("replica.kubeconfig"), config.to_string()).unwrap();
        site
    }

    pub fn kubectl(&self, line: &str) -> Ended {
        self.namespace.kubectl(line)
    }

    /// Starts a replica with the arguments of the chart's Deployment, and `more`. Its providers' `x-client` header is
    /// its number, which is returned.
    pub fn start(&self, more: &str) -> usize {
        let (project, number) = (&self.namespace.project, self.replicas.borrow().len());
        let deployment = self.kubectl("get deployment trueform --output=json").exits(0).json();
        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
        let mut command = project.command(Engine::Trueform.program());
        command.args(arguments.iter().map(|it| it.as_str().unwrap())).arg("-listen=127.0.0.1:0");
        command.arg(format!("-work-dir={}", project.beside(&format!("replica-{number}")).display()));
        command.args(more.split_whitespace()).env("KUBECONFIG", project.beside("replica.kubeconfig"));
        command.env("HOSTNAME", format!("replica{number}")).env("TF_VAR_client", number.to_string());
        let mut replica = Running::job(&mut command);
        replica.wait_for_output("Started.");
        self.replicas.borrow_mut().push(Some(replica));
        number
    }

    pub fn take(&self, replica: usize) -> Running {
        self.replicas.borrow_mut()[replica].take().unwrap()
    }

    pub fn logs(&self) -> String {
        self.replicas.borrow().iter().flatten().map(|it| it.stdout() + &it.stderr()).collect()
    }

    /// The status and the body of an endpoint of the first replica.
    pub fn endpoint(&self, path: &str) -> (u16, String) {
        let started: Value = serde_json::from_str(self.logs().lines().next().unwrap()).unwrap();
        let agent =
            ureq::Agent::from(ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build());
        let mut reply =
            agent.get(format!("http://{}{path}", started["listen"].as_str().unwrap())).call().unwrap();
        (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut is_met: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_met() {
            assert!(Instant::now() < deadline, "waited in vain for {what}:\n{}", self.logs());
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    pub fn try_put(&self, objects: &[Value]) -> Ended {
        self.namespace.project.write(
            "objects.json",
            &json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string(),
        );
        self.kubectl("apply --server-side --force-conflicts --filename objects.json")
    }

    pub fn files(&self, name: &str, files: Value) {
        self.try_put(&[
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": files }),
        ])
        .exits(0);
    }

    pub fn secret(&self, name: &str, keys: Value) {
        self.try_put(&[
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": keys }),
        ])
        .exits(0);
    }

    pub fn secret_key(&self, name: &str, key: &str) -> String {
        let secret = self.kubectl(&format!("get secret {name} --output=json")).exits(0).json();
        String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
    }

    /// Unless `spec` has a source, it is the ConfigMap of the same name.
    pub fn resource(name: &str, mut spec: Value) -> Value {
        if spec["source"].is_null() {
            spec["source"] = json!({ "configMap": { "name": name } });
        }
        json!({ "apiVersion": "trueform.dev/v1alpha1", "kind": "RootModule", "metadata": { "name": name }, "spec": spec })
    }

    #[track_caller]
    pub fn create(&self, name: &str, spec: Value) {
        self.try_put(&[Self::resource(name, spec)]).exits(0);
    }

    /// With its ConfigMap.
    #[track_caller]
    pub fn declare(&self, name: &str, main_tf: &str, spec: Value) {
        self.files(name, json!({ "main.tf": main_tf }));
        self.create(name, spec);
    }

    #[track_caller]
    pub fn edit(&self, name: &str, spec: Value) {
        self.kubectl(&format!(
            "patch rootmodule {name} --type=merge --patch {}",
            quoted(&json!({ "spec": spec }))
        ))
        .exits(0);
    }

    pub fn get(&self, name: &str) -> Value {
        self.kubectl(&format!("get rootmodule {name} --output=json")).exits(0).json()
    }

    pub fn exists(&self, name: &str) -> bool {
        !self.kubectl(&format!("get rootmodule {name} --ignore-not-found")).exits(0).stdout.is_empty()
    }

    /// Waits until Ready has this status and reason, for the current spec.
    #[track_caller]
    pub fn reaches(&self, name: &str, status: &str, reason: &str) -> Value {
        let mut module = Value::Null;
        self.until(&format!("{name} to be {status}, {reason}"), || {
            module = self.get(name);
            module["status"]["observedGeneration"] == module["metadata"]["generation"]
                && condition(&module, "Ready")[..2] == [status, reason]
        });
        module
    }

    /// Asks for a run, which must end with this status and reason.
    #[track_caller]
    pub fn run(&self, name: &str, status: &str, reason: &str) -> Value {
        let request = self.requests.replace(self.requests.get() + 1).to_string();
        self.kubectl(&format!("annotate --overwrite rootmodule {name} trueform.dev/request={request}"))
            .exits(0);
        let mut module = Value::Null;
        self.until("the run", || {
            module = self.get(name);
            module["status"]["lastRun"]["request"] == *request
        });
        assert_eq!(condition(&module, "Ready")[..2], [status, reason], "{module:#}");
        module
    }

    /// The type and the reason of each.
    pub fn events(&self) -> Vec<String> {
        let all = self.kubectl("get events --output=json").exits(0).json();
        let text =
            |it: &Value| format!("{} {}", it["type"].as_str().unwrap(), it["reason"].as_str().unwrap());
        all["items"].as_array().unwrap().iter().map(text).collect()
    }

    /// All that is shown to those who may read no Secret.
    pub fn public_text(&self) -> String {
        self.kubectl("get rootmodules,events,leases --output=yaml").exits(0).stdout
            + &self.endpoint("/metrics").1
            + &self.logs()
    }

    pub fn git(&self, line: &str) -> String {
        let project = &self.namespace.project;
        let mut git = project.command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.test", "-C"])
            .arg(project.path("repository"));
        Ended::run(git.args(line.split(' '))).exits(0).stdout.trim().to_owned()
    }

    /// Returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files
            .iter()
            .for_each(|(name, text)| self.namespace.project.write(&format!("repository/{name}"), text));
        for line in ["init --quiet --initial-branch=main", "add --all", "commit --quiet --message=change"] {
            self.git(line);
        }
        self.git("rev-parse HEAD")
    }

    pub fn git_source(&self, path: &str) -> Value {
        let url = format!("file://{}", self.namespace.project.path("repository").display());
        json!({ "git": { "url": url, "ref": "main", "path": path } })
    }

    /// A person's directory, with a `backend` block that leads to the resource's state.
    pub fn take_over(&self, engine: Engine, name: &str, main_tf: &str) -> Project {
        let (project, module) = (Project::new(main_tf), self.get(name));
        let block = format!(
            "terraform {{\nbackend \"kubernetes\" {{\nnamespace = {:?}\nsecret_suffix = {}\nconfig_path = {:?}\n}}\n}}",
            self.namespace.name,
            module["status"]["state"]["secretSuffix"],
            self.namespace.project.beside("kubeconfig"),
        );
        project.write("backend.tf", &block);
        project.run(engine, "init").exits(0);
        project
    }
}

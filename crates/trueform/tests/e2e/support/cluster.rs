//! One test's share of the API server.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Ended, Project, setting, tool};

pub struct Namespace {
    pub project: Project,
    pub name: String,
}

impl Namespace {
    /// Makes a new namespace, which the configuration knows as `var.namespace`. The project gets its own
    /// copy of the kubeconfig, and starts as `admin`.
    pub fn new(main_tf: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mut project = Project::new(main_tf);
        project.write("namespace.tf", &format!("variable \"namespace\" {{ default = {name:?} }}\n"));
        let kubeconfig = project.beside("kubeconfig");
        fs::copy(setting("TRUEFORM_TEST_KUBECONFIG"), &kubeconfig).unwrap();
        project.set_env("KUBECONFIG", &kubeconfig);
        project.set_env("KUBE_CONFIG_PATH", &kubeconfig);
        let namespace = Self { project, name };
        namespace.kubectl(&format!("create namespace {}", namespace.name)).exits(0);
        namespace
    }

    /// `context` is `admin`, or `limited`, which has no rights.
    pub fn act_as(&self, context: &str) {
        self.kubectl(&format!("config use-context {context}")).exits(0);
    }

    /// Points the kubeconfig at a port of this machine that refuses connections, while the result is held.
    pub fn cut_off(&self) -> impl Sized + use<> {
        // The port of a connection's own end is taken, yet nothing listens on it.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let connection = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let address = connection.local_addr().unwrap();
        self.kubectl(&format!("config set-cluster test --server=https://{address}")).exits(0);
        (listener, connection)
    }

    /// Always as `admin`.
    pub fn kubectl(&self, line: &str) -> Ended {
        self.run("kubectl", "--context=admin", line)
    }

    /// Always as `admin`.
    pub fn helm(&self, line: &str) -> Ended {
        self.run("helm", "--kube-context=admin", line)
    }

    /// What the server holds under `key` in a config map, or nothing if there is no such map.
    #[track_caller]
    pub fn config_value(&self, map: &str, key: &str) -> String {
        let line = format!("get configmap {map} --ignore-not-found --output=jsonpath={{.data.{key}}}");
        self.kubectl(&line).exits(0).stdout
    }

    fn run(&self, program: &str, context: &str, line: &str) -> Ended {
        let mut command = self.project.command(tool(program));
        Ended::run(command.args([context, "--namespace", &self.name]).args(shlex::split(line).unwrap()))
    }
}

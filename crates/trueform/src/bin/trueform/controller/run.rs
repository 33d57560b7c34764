//! One run of a root module, from its source to an engine that is ready to plan. It blocks.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use kube::ResourceExt;
use trueform::{Cancel, Engine};
use trueform_install::fetch::{git, shown};
use trueform_os::runtime::block_on;
use trueform_os::{Env, locked};
use trueform_plan::Secrets;

use super::converge::Converging;
use super::directory::{Directory, Installed, Layout};
use super::finding::{Finding, Reason};
use super::inputs::Inputs;
use super::namespace::{Namespace, Referenced};
use super::replica::Replica;
use super::repositories::{Login, Wanted};
use super::resource::{GitSource, Spec, Status, digest};
use super::schedule::View;

pub struct Run {
    pub replica: Arc<Replica>,
    pub namespace: Arc<Namespace>,
    pub view: View,
    /// Its repository must have been asked since.
    pub fresh_since: Instant,
    pub cancel: Cancel,
    /// As it is to be written.
    pub status: RefCell<Status>,
    /// Whether the resource says that it is being applied.
    pub has_announced: Cell<bool>,
    pub secrets: Secrets,
}

/// Why a run has ended early.
pub enum Stop {
    Found(Finding),
    /// There is nothing to tell, and it is to be tried again shortly.
    Later,
    /// The status could not be written.
    Unannounced(trueform_os::Error),
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::Found(finding)
    }
}

fn unavailable(source: impl Display, cause: impl Display) -> Finding {
    Finding::new(Reason::SourceUnavailable, format!("{source} cannot be used: {cause}."))
}

fn disk_failed(error: std::io::Error) -> Finding {
    unavailable("The controller's work directory", error)
}

/// `backend` is the type of the root module's block.
fn check_backend(backend: Option<&str>, spec: &Spec) -> Result<(), Finding> {
    let refusal = match backend {
        Some("local") => {
            "The local backend would keep the state on a disk that goes with the replica. Remove the backend block, or name another."
        }
        None if !spec.backend_config.is_empty() => {
            "spec.backendConfig needs a backend block. Add one, or remove it."
        }
        None if spec.workspace.bytes().any(|it| it == b'_' || it.is_ascii_uppercase()) => {
            "Without a backend block, spec.workspace is part of a Secret's name. Use small letters, digits and dashes."
        }
        _ => return Ok(()),
    };
    Err(Finding::new(Reason::InvalidSpec, refusal))
}

impl Run {
    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask_line(text)
    }

    /// Why it may not be applied.
    pub fn hold(&self) -> Option<String> {
        let is_held = !self.view.module.is_deleted();
        self.view.hold(self.status.borrow().revision.as_deref()).filter(|_| is_held)
    }

    /// `None` to be tried again shortly.
    pub fn perform(&self, referenced: &Referenced) -> trueform_os::Result<Option<Finding>> {
        let finding = match self.attempt(referenced) {
            Ok(finding) | Err(Stop::Found(finding)) => finding,
            Err(Stop::Later) => return Ok(None),
            Err(Stop::Unannounced(error)) => return Err(error.context("no apply was begun")),
        };
        Ok(Some(match (&finding.reason, self.hold()) {
            // It may well need outputs that are not there yet.
            (Reason::InputUnavailable | Reason::PlanFailed, Some(hold)) => {
                Finding::new(Reason::DependencyNotReady, format!("{hold} {}", finding.message))
            }
            _ => finding,
        }))
    }

    /// Says in the status that changes begin. It fails if the spec is no longer the one that allowed them.
    pub fn announce(&self, finding: &Finding) -> Result<(), Stop> {
        let (module, mut status) = (&self.view.module, self.status.borrow().clone());
        finding.record(module, &mut status, |text| self.mask(text), Timestamp::now());
        // Whatever woke it, it stays due until a run has ended.
        status.next_run_time = Some(Timestamp::now());
        block_on(self.namespace.write_status(module, &status, true)).map_err(Stop::Unannounced)?;
        self.status.replace(status);
        self.has_announced.set(true);
        Ok(())
    }

    fn attempt(&self, referenced: &Referenced) -> Result<Finding, Stop> {
        let module = &self.view.module;
        let inputs = Inputs::of(&module.spec, referenced, &self.secrets)?;
        let directory = self.replica.directories.of(&self.namespace.name, module.name());
        directory.prepare().map_err(disk_failed)?;
        let mut env = Env { dir: directory.home(), ..self.replica.passed_env.clone() };
        env.set("HOME", directory.home());
        let (mut layout, revision, login) = match (&module.spec.source.git, &referenced.config_map) {
            (Some(source), _) => self.check_out(source, &inputs, &directory, env.clone())?,
            (None, Some(files)) => (
                directory.with_files(files).map_err(disk_failed)?,
                files.resource_version().unwrap_or_default(),
                None,
            ),
            (None, None) => {
                let source = format!("The ConfigMap {}", module.spec.config_map_name().unwrap_or_default());
                return Err(unavailable(
                    source,
                    "it is not in this namespace. Create it, or correct the name",
                )
                .into());
            }
        };
        self.status.borrow_mut().revision = Some(revision.clone());

        env.vars.extend(inputs.env.iter().map(|(name, value)| (name.into(), value.into())));
        // Its text is that of providers and provisioners, which may print anything.
        let engine = Engine::new(&layout.root).log(|_| {}).cancel_with(&self.cancel).env(env.vars.clone());
        let engine = inputs
            .give_to(engine)
            .default_backend(self.replica.backend(&self.namespace.name, &module.suffix()));
        // Modules on the repository's own server come with its login.
        let login =
            login.iter().flat_map(|it| &it.env).map(|(name, value)| (OsString::from(name), value.into()));
        let installing = engine.clone().env(login.chain(env.vars));
        let path = module.spec.source.git.as_ref().map(|it| &it.path);
        let installed =
            self.install(&installing, digest((revision, path, &inputs)), &directory, &mut layout)?;
        let pool = digest((&self.namespace.name, &inputs.env));
        let mut ended = Converging::new(self, engine, &directory, installed, pool).run();
        if let Ok(finding) | Err(Stop::Found(finding)) = &mut ended {
            finding.message = layout.with_kept_paths(&finding.message);
            if finding.is_ready() == Some(true) || finding.reason == Reason::Destroyed {
                layout.remove_rescued_state();
            }
        }
        ended
    }

    fn check_out<'d>(
        &self,
        source: &GitSource,
        inputs: &Inputs,
        directory: &'d Directory,
        mut env: Env,
    ) -> Result<(Layout<'d>, String, Option<Login>), Stop> {
        let url = git::url(&source.url, source.r#ref.as_deref()).map_err(|cause| {
            Finding::new(Reason::InvalidSpec, format!("spec.source.git.url cannot be used: {cause}."))
        })?;
        let failed = |cause: &dyn Display| unavailable(format_args!("The repository {}", shown(&url)), cause);
        let login = Login::new(&url, &inputs.git, &directory.file("")).map_err(|it| failed(&it))?;
        login.env.iter().for_each(|(name, value)| env.set(name, value));
        let (namespace, since, cancel) = (&*self.namespace.name, self.fresh_since, &self.cancel);
        let wanted = Wanted { namespace, url: &url, keys: &inputs.git, env: &env, since, cancel };
        let checkout =
            self.replica.repositories.check_out(&wanted).map_err(|it| failed(&it))?.ok_or(Stop::Later)?;
        let commit = checkout.commit.clone();
        Ok((directory.with_checkout(checkout, &source.path).map_err(|it| failed(&it))?, commit, Some(login)))
    }

    /// Runs `init`, unless the last one here was for the same `digest`.
    fn install(
        &self,
        engine: &Engine,
        digest: String,
        directory: &Directory,
        layout: &mut Layout,
    ) -> Result<Installed, Finding> {
        let mut status = self.status.borrow_mut();
        // Someone else may have written the state, with a provider or a version that is not here.
        let may_lack_provider =
            status.ready().is_some_and(|it| ["PlanFailed", "UnreadableRecord"].contains(&&*it.reason));
        // Where a version floats, another replica may have got a newer one, and the two would undo each other's work.
        let is_current = |it: &Installed| {
            it.inputs == digest && Some(&it.digest) == status.installed_digest.as_ref() && !may_lack_provider
        };
        let current = locked(&directory.installed).take().filter(is_current);
        layout.add_kept_files(current.is_none()).map_err(disk_failed)?;
        let init = || {
            let failed = |error| Finding::of_error(Reason::InitFailed, &error);
            let backend = engine.backend_type().map_err(failed)?;
            check_backend(backend.as_deref(), &self.view.module.spec)?;
            engine.init().map_err(failed)?;
            Ok(Installed {
                inputs: digest,
                digest: layout.digest().map_err(disk_failed)?,
                has_backend: backend.is_some(),
            })
        };
        let installed = current.map_or_else(init, Ok)?;
        status.installed_digest = Some(installed.digest.clone());
        Ok(locked(&directory.installed).insert(installed).clone())
    }
}

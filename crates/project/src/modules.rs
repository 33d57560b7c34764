//! Modules whose source is not a local path: finding them again, and installing those that are missing.

use trueform_address::ModulePath;
use trueform_config::{Config, ModuleSource, is_configuration_file};
use trueform_install::fetch::Buckets;
use trueform_install::{DownloadProgress, Manifest, ModuleRequest, Record};
use trueform_state_backends::{get_gcs_object, get_s3_object};
use trueform_syntax::{Diagnostic, Diagnostics, Sources, Span};

use crate::directory::Directory;
use crate::{Project, Settings};

const BUCKETS: Buckets = Buckets { s3: get_s3_object, gcs: get_gcs_object };

/// What has been installed, and what a load has found missing.
#[derive(Default)]
pub(crate) struct Modules {
    /// Read when it is first needed.
    manifest: Option<Manifest>,
    missing: Vec<ModuleRequest>,
}

impl Modules {
    pub fn locate(
        &mut self,
        settings: &Settings,
        key: String,
        source: &ModuleSource,
        span: Span,
    ) -> Result<String, Diagnostic> {
        let wanted = ModuleRequest::new(key, &source.address, source.version.as_deref(), span)?;
        let manifest = self.manifest.get_or_insert_with(|| Manifest::read(&settings.data_dir()));
        manifest.locate(&wanted, &settings.env.dir).map(str::to_owned).map_err(|problem| {
            self.missing.push(wanted);
            Diagnostic::error("Module not installed", format!("{problem}: run `trueform init`.")).at(span)
        })
    }
}

pub struct ModuleOptions<'o> {
    /// Download every module again, in the newest allowed version.
    pub upgrade: bool,
    /// The modules that the tests here and in this directory use are installed too.
    pub test_dir: Option<&'o str>,
    pub on_progress: DownloadProgress<'o>,
    /// They end a checkout, which has no time limit of its own.
    pub interrupts: crate::Interrupts,
    /// Hears of each module that was downloaded, with its package's name.
    pub on_installed: &'o dyn Fn(&Record, &str),
}

impl Project {
    /// Like [`Project::open`], but first downloads the modules that are missing, and those that they call.
    pub fn open_installing(
        settings: Settings,
        options: &ModuleOptions,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostics> {
        let mut directory = Directory::new(settings, None)?;
        directory.modules.manifest = options.upgrade.then(Manifest::default);
        loop {
            let (config, diagnostics) = directory.load(sources);
            let helpers = crate::testing::load_helpers(&mut directory, options.test_dir, sources);
            let missing = std::mem::take(&mut directory.modules.missing);
            let mut manifest = directory.modules.manifest.take().unwrap_or_default();
            let settings = &directory.settings;
            if missing.is_empty() {
                let has_modules = config.modules.len() > 1 || !helpers.is_empty();
                if has_modules && !diagnostics.iter().any(Diagnostic::is_error) {
                    let of_helpers =
                        helpers.iter().flat_map(|(key, config)| listing(config, Some(key), &manifest));
                    write(&listing(&config, None, &manifest).chain(of_helpers).collect(), settings)?;
                }
                let test_providers =
                    helpers.iter().flat_map(|(_, config)| config.required_providers()).collect();
                return Ok(Self { test_providers, ..directory.into_project(config, diagnostics)? });
            }
            let interrupts = &options.interrupts;
            let give_up = &|| interrupts.is_raised();
            for record in
                settings.installer()?.install_modules(&missing, BUCKETS, give_up, options.on_progress)?
            {
                missing
                    .iter()
                    .filter(|it| it.key == record.key)
                    .for_each(|it| (options.on_installed)(&record, &it.package()));
                manifest.insert(record);
            }
            // The directories have changed, whatever the next pass finds.
            write(&manifest, settings)?;
            directory.modules.manifest = Some(manifest);
        }
    }
}

impl Settings {
    /// For `init -from-module`: fills the empty directory with a copy of a module.
    pub fn copy_module(&self, source: &str, on_progress: DownloadProgress) -> Result<(), Diagnostics> {
        let failed = |detail: String| Diagnostic::error("Cannot copy the module", detail);
        let mut entries =
            std::fs::read_dir(&self.env.dir).map_err(|error| failed(format!("{error}.")))?.flatten();
        if entries.any(|entry| is_configuration_file(&entry.file_name().to_string_lossy())) {
            return Err(failed(
                "This directory has a configuration. Use an empty one, or leave out -from-module.".into(),
            )
            .into());
        }
        let local = ModuleSource { address: source.into(), version: None }.local_path();
        let from = match local.or_else(|| self.env.dir.join(source).is_dir().then(|| source.to_owned())) {
            Some(path) => self.env.dir.join(path),
            None => {
                let wanted = ModuleRequest::new("from-module".to_owned(), source, None, None)?;
                let records =
                    self.installer()?.install_modules(&[wanted], BUCKETS, &|| false, on_progress)?;
                self.env.dir.join(String::from_iter(records.into_iter().map(|record| record.dir)))
            }
        };
        let copied = trueform_install::copy_module(&from, &self.env.dir);
        let _ = std::fs::remove_dir_all(self.data_dir().join("modules/from-module"));
        Ok(copied.map_err(|error| failed(format!("{}: {error}.", from.display())))?)
    }
}

/// The peers want local modules listed too, and the root.
fn listing(config: &Config, helper: Option<&str>, manifest: &Manifest) -> impl Iterator<Item = Record> {
    let record = move |node: &trueform_config::ModuleNode| {
        let (key, dir) = (module_key(helper, &node.path), node.dir.to_string());
        match node.source.local_path() {
            None if !key.is_empty() => manifest.get(&key).cloned(),
            path => Some(Record {
                key,
                source: path.map(|path| cleaned(&path)).unwrap_or_default(),
                version: String::new(),
                dir,
            }),
        }
    };
    config.modules.iter().filter_map(record)
}

/// `helper` is the key of the test's module that `call` starts from.
pub(crate) fn module_key(helper: Option<&str>, call: &ModulePath) -> String {
    Vec::from_iter(helper.into_iter().chain(call.0.iter().map(|name| &**name))).join(".")
}

/// As the peers spell a local source, which they compare with the configuration's.
fn cleaned(path: &str) -> String {
    match trueform_config::join(".", path) {
        path if path == "." || path == ".." => path + "/",
        path if path.starts_with("../") => path,
        path if path.starts_with('/') => format!("file://{path}"),
        path => format!("./{path}"),
    }
}

fn write(manifest: &Manifest, settings: &Settings) -> Result<(), Diagnostic> {
    let dir = settings.data_dir();
    manifest.write(&dir).map_err(|error| {
        Diagnostic::error("Cannot list the installed modules", format!("{}: {error}.", dir.display()))
    })
}

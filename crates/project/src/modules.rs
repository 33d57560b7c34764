//! Where `init` has put the modules whose source is not a local path.

use trueform_address::ModulePath;
use trueform_config::ModuleSource;
use trueform_syntax::Diagnostic;

use crate::Settings;

pub(crate) fn locate(
    _settings: &Settings,
    _call: &ModulePath,
    source: &ModuleSource,
) -> Result<String, Diagnostic> {
    let detail =
        format!("trueform cannot download {} yet. Copy the module into the project.", source.address);
    Err(Diagnostic::error("Unsupported module source", detail))
}

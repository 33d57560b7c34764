//! The settings that say where and how the state is kept.

use trueform_syntax::Diagnostics;
use trueform_syntax::ast::Block;
use trueform_value::Str;

use crate::body::{self, Parts};

#[derive(Debug, Default)]
pub struct Storage {
    pub backend: Option<Backend>,
}

/// Where the state is kept.
#[derive(Debug)]
pub struct Backend {
    /// The `local` backend's file.
    pub path: Option<Str>,
}

impl Storage {
    /// Takes its parts of a `terraform` block.
    pub(crate) fn decode(&mut self, parts: &mut Parts) {
        if let Some(block) = parts.block("backend", 1) {
            let span = block.body.span;
            if self.backend.replace(Backend::decode(block, parts.diagnostics)).is_some() {
                parts.error("Duplicate backend configuration", "A module has one backend. Remove one.", span);
            }
        }
        parts.unsupported("cloud", "the cloud block");
        parts.unsupported("encryption", "state encryption");
    }
}

impl Backend {
    fn decode(block: Block, diagnostics: &mut Diagnostics) -> Self {
        let kind = &block.labels[0];
        if &*kind.text != "local" {
            diagnostics.push(body::unsupported(&format!("the backend {:?}", kind.text), kind.span));
            return Self { path: None };
        }
        let mut parts = Parts::new(block.body, diagnostics);
        parts.unsupported("workspace_dir", "workspaces");
        let path = parts.text("path");
        parts.finish();
        Self { path }
    }
}

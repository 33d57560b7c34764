//! Whether a state is the one that the last run saw. Each run starts from a fresh checkout, where another backend
//! block, another workspace or a deleted state would read as "nothing exists yet".

use trueform::StateVersion;

use super::finding::{Finding, Reason};
use super::resource::{KnownState, digest};

impl KnownState {
    pub fn of(version: &StateVersion, location: String, secret_suffix: Option<String>) -> Self {
        Self {
            location,
            secret_suffix,
            id: digest(&version.lineage),
            serial: version.serial,
            empty: version.is_empty,
        }
    }

    /// `accepted` is the spec's `acceptState`.
    pub fn check_follows(&self, known: Option<&Self>, accepted: &str) -> Result<(), Finding> {
        let Some(known) = known.filter(|known| !known.empty) else { return Ok(()) };
        let problem = match () {
            () if self.id != known.id && self.empty => "is empty",
            () if self.id != known.id => "is another one",
            // A state that is moved may count its serial anew.
            () if self.serial < known.serial && self.location == known.location => "has been set back",
            () => return Ok(()),
        };
        // It fits only this very change, so it may stay in the spec.
        let id = format!("s{:.11}", digest((&known.id, known.serial, &self.location, &self.id, self.serial)));
        let message = format!(
            "The state in {} {problem}. The last run found objects in {}, at serial {}, and they might be made twice. \
             Put the backend and the workspace back, or move or restore that state. If this one is right, set \
             spec.acceptState to {id}.",
            self.location, known.location, known.serial
        );
        if accepted == id { Ok(()) } else { Err(Finding::new(Reason::StateChanged, message)) }
    }
}

//! A contract for observing live infrastructure that never mistakes a failed look for absence.
//!
//! Each entity asked about ends in exactly one [`State`]: present, absent, or not observed for a
//! [`Reason`]. Only absence can justify a create, and only the platform itself can attest to it.
//!
//! A *lexicon*, the code for one platform, implements [`Adapter`] and is run by [`observe`], or builds
//! an [`Observation`] by itself. Observations travel as JSON envelopes. Nothing here needs a particular
//! async runtime, and no future has to be `Send`.
//!
//! ```
//! use trueform_observe::{Metadata, Observation, Reading, Reason, State};
//!
//! let mut seen = Observation::default();
//! seen.record("logs", "bucket", Reading::present(Metadata::new("bucket", "ready")));
//! seen.record("queue", "queue", Reading::absent().queried("eu-west-1"));
//! seen.record("db", "database", Reading::unobserved(Reason::NoCredentials).detail("token expired"));
//!
//! assert_eq!(seen.state("queue"), State::Absent);
//! assert_eq!(seen.render("db").as_deref(), Some("db — no credentials (token expired)"));
//! assert_eq!(Observation::from_json(seen.to_json())?, seen);
//! # Ok::<(), trueform_observe::FormatError>(())
//! ```

#![warn(missing_docs)]

mod changes;
mod envelope;
mod exports;
mod harness;
mod metadata;
mod observation;
mod pool;
mod reading;
mod reason;

pub use changes::{Action, Baseline, Change, ChangeSet, Delta, Evidence};
pub use envelope::FormatError;
pub use exports::{Exports, REDACTED};
pub use harness::{Adapter, BindFailure, Entity, observe};
pub use metadata::{Metadata, OwnerChain, Ownership};
pub use observation::Observation;
pub use pool::Pool;
pub use reading::{Reading, State, Unobserved};
pub use reason::{Reason, UnknownReason};

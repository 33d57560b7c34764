//! Downloads, archives and git checkouts. Every call blocks.
//!
//! An error is a clause that can follow a colon. None quotes a URL's password or query, which may be a secret.

mod archive;
pub mod git;
mod http;
mod netrc;
mod package;
mod source;

pub use archive::{Bounds, Format, unpack};
pub use http::{Headers, Http, Progress, Reply, authorization, bearer, below, host_of};
pub(crate) use package::Fetcher;
pub use package::{Buckets, ObjectGetter, subdirectory};
pub use source::{Source, split_subdirectory};
pub use trueform_net::{Url, shown};

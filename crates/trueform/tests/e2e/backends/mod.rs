//! Remote state, shared with OpenTofu: S3 and DynamoDB in moto, PostgreSQL, an API server, an HTTP server, and
//! the [`services`] of the other clouds.

pub mod cloud;
mod crashes;
mod credentials;
mod encryption;
mod failures;
mod hosted;
mod http_server;
mod in_process;
mod key_services;
mod leases;
mod logins;
mod logs;
mod narrow_rights;
mod refusals;
mod services;
mod setup;
mod sharing;
mod split_states;
mod team;
mod workspaces;

/// One test for each of these backends, in a module named after the function that they share.
macro_rules! for_backends {
    ($test:ident: $($name:ident)*) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test(&$crate::backends::team::Team::$name());
            })*
        }
    };
}
use for_backends;

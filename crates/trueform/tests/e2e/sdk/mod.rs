//! Providers written with the SDK, under all three hosts.

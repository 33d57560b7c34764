//! Remote state, locks and encryption, in turn with OpenTofu.

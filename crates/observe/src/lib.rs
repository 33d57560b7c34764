//! The observation contract.

//! Components as written in HCL, wired to the runner, the lexicons and the ledger. Internal to trueform: no stable API.

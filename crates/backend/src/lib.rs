//! Remote places for the state, and their locks. Internal to trueform: no stable API.

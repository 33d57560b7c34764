//! Components, their deploy units and their status. Internal to trueform: no stable API.

//! The situations that the seeds must reach. A simulation in which these are rare would pass for the wrong reason.

use crate::world::Tally;

const OFTEN_ENOUGH: usize = 25;

const FAULTS: &str = "lie; failed read; throttled read; failed change; failed write; change made but not answered; \
    create that failed midway; crash in a read; crash before a change; crash after a change; \
    crash before a journal write; crash after a journal write; crash before a snapshot; crash after a snapshot; \
    interrupted create with a look-up; interrupted create without a look-up";
const PLANS: &str = "hole; import; move; deferral; second round; change held behind another; \
    delete held for another; replacement that deletes first; replacement that creates first; \
    conditional replacement; deposed object; read during apply; create through an unknown configuration; \
    change deferred for an unknown configuration; create after a refused look-up; converged";
const COMMANDS: &str = "destroy; -target; accept_absent; rebind; adopt; stranger's object adopted; saved plan; \
    saved plan in a wrong target; saved plan at another address";
const TARGETS: &str = "other identity; other region; other address; other target with an unreadable identity; \
    gateway; gateway without an identity; namesakes in a wrong target; wrong target after a peer's write; \
    right target with an unreadable identity";
const OTHERS: &str = "drift: deleted; drift: changed; target at a new address; target replaced by an empty one; \
    peer's write with a side file; peer's write without a side file; peer moves everything to another target; \
    stranger's object; create that fails on a stranger's name";
const NO_ALARMS: &str = "no hole at a new address; no hole with another login; no hole with another timeout; \
    no hole with a forbidden identity; no hole with throttled reads; no hole after a peer's write";
/// All that `alarms` allows, but for two about a recorded object's name, which only a longer search meets often.
const ALARMS: &str = "hole: interrupted create that cannot be looked up; \
    hole: interrupted create that had no look-up of its own; \
    hole: refused look-up before a create that would overwrite; hole: a stranger's object has the name; \
    hole: the target was replaced; \
    hole: a new address, and an object that is not there; hole: every recorded object is gone";

pub fn check(tally: &Tally) {
    let situations = [FAULTS, PLANS, COMMANDS, TARGETS, OTHERS, NO_ALARMS, ALARMS].map(|it| it.split("; "));
    let counts = situations.into_iter().flatten().map(|it| (it, tally.get(it).copied().unwrap_or_default()));
    let rare = Vec::from_iter(counts.filter(|(_, count)| *count < OFTEN_ENOUGH));
    assert!(rare.is_empty(), "these occurred too rarely: {rare:?}");
}

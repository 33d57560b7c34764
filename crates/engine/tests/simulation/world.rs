//! What the cloud, the disk and the user share: the faults of the current run, and the record of events.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::cloud::Cloud;
use crate::dice::Dice;
use crate::target::{Credentials, Home, Platform};

/// A defect in the engine's surroundings, which takes away something that it relies on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    JournalLosesIntents,
    JournalLosesResults,
    StateLosesDependencies,
    WitnessAlwaysAgrees,
    NoBinding,
    UnreadableIdentityPasses,
    PlanFileLosesTargets,
    OverwriteClaimsToFail,
    TimeoutIsPartOfAddress,
    ThrottlingLooksFinal,
    SideCopyLooksConfirmed,
}

/// The first five make up "nothing lost".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    HolesAreLeftAlone,
    NothingIsForgotten,
    NothingIsDuplicated,
    WrongTargetsAreLeftAlone,
    StrangersAreLeftAlone,
    NoFalseAlarm,
    OrderHolds,
    PlansChangeNothing,
    Converges,
}

/// The chances are in percent, for each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub failed_reads: usize,
    /// Never so often that the retries run out.
    pub throttled_reads: usize,
    pub refuses_look_ups: bool,
    pub lies: usize,
    pub failed_changes: usize,
    pub failed_writes: usize,
    /// How many more moments the process lives. Each call and write has one before its effect, and one after.
    pub crash_after: Option<usize>,
}

pub type Tally = BTreeMap<&'static str, usize>;

pub struct World {
    pub dice: Dice,
    pub defect: Option<Defect>,
    pub cloud: Cloud,
    pub home: Home,
    pub credentials: Credentials,
    pub faults: Faults,
    /// How often this run's reads of each thing have been throttled.
    pub throttled: BTreeMap<String, usize>,
    /// Since the last complete run, something has happened that rightly leaves a binding missing or partial.
    pub may_lack_binding: bool,
    /// The last snapshot is a peer's.
    pub is_written_by_peer: bool,
    pub is_planning: bool,
    pub has_crashed: bool,
    pub trace: Vec<String>,
    pub tally: Tally,
    /// The first one.
    pub violation: Option<(Invariant, String)>,
}

#[derive(Clone)]
pub struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn new(seed: u64, defect: Option<Defect>) -> Self {
        let mut dice = Dice::new(seed);
        let platform =
            [Platform::Account, Platform::Cluster, Platform::Server, Platform::Server][dice.below(4)];
        let has_server_ids = platform == Platform::Cluster || dice.percent(35);
        let home = Home { platform, has_server_ids, number: 0, host: 0 };
        Self(Arc::new(Mutex::new(World {
            dice,
            defect,
            cloud: Cloud::default(),
            faults: Faults::default(),
            is_planning: false,
            has_crashed: false,
            trace: vec![format!("{home:?}")],
            home,
            credentials: Credentials::default(),
            throttled: BTreeMap::new(),
            may_lack_binding: false,
            is_written_by_peer: false,
            tally: Tally::new(),
            violation: None,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("no holder panics")
    }
}

impl World {
    pub fn note(&mut self, line: impl Into<String>) {
        self.trace.push(line.into());
    }

    pub fn count(&mut self, situation: &'static str) {
        *self.tally.entry(situation).or_default() += 1;
    }

    pub fn count_those<const N: usize>(&mut self, situations: [(&'static str, bool); N]) {
        situations.into_iter().filter(|(_, occurs)| *occurs).for_each(|(it, _)| self.count(it));
    }

    pub fn event(&mut self, situation: &'static str) {
        self.count(situation);
        self.note(situation);
    }

    pub fn violate(&mut self, invariant: Invariant, detail: String) {
        self.note(format!("!!! {invariant:?}: {detail}"));
        self.violation.get_or_insert((invariant, detail));
    }

    /// Whether a fault of this chance happens now.
    pub fn strikes(&mut self, chance: fn(&Faults) -> usize, fault: &'static str) -> bool {
        let strikes = self.dice.percent(chance(&self.faults));
        if strikes {
            self.count(fault);
        }
        strikes
    }

    /// Passes a moment at which the process may die. Returns whether it still lives.
    pub fn survives(&mut self, crash: &'static str) -> bool {
        match &mut self.faults.crash_after {
            Some(0) if !self.has_crashed => {
                self.has_crashed = true;
                self.count(crash);
                self.note(format!("    {crash}"));
            }
            Some(left) => *left = left.saturating_sub(1),
            None => {}
        }
        !self.has_crashed
    }

    pub fn check_not_planning(&mut self, what: &str) {
        if self.is_planning {
            self.violate(Invariant::PlansChangeNothing, format!("a plan made {what}"));
        }
    }
}

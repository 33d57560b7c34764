//! Defects planted around the engine, to show that the simulation finds both a loss and a false alarm.

use crate::world::{Defect, Invariant};
use crate::{SEEDS, play};

fn assert_caught(defect: Defect, invariant: Invariant) {
    let breaks =
        |seed: &u64| play(*seed, Some(defect)).lock().violation.take().is_some_and(|it| it.0 == invariant);
    let seed =
        SEEDS.into_iter().find(breaks).unwrap_or_else(|| panic!("{defect:?} never broke {invariant:?}"));
    assert_eq!(play(seed, None).lock().violation, None, "seed {seed} fails without {defect:?} too");
    println!("{defect:?} breaks {invariant:?} at seed {seed}");
}

#[test]
fn it_catches_a_journal_that_loses_intents() {
    assert_caught(Defect::JournalLosesIntents, Invariant::NothingIsForgotten);
}

#[test]
fn it_catches_a_journal_that_loses_results() {
    assert_caught(Defect::JournalLosesResults, Invariant::NothingIsForgotten);
}

#[test]
fn it_catches_a_state_that_loses_dependencies() {
    assert_caught(Defect::StateLosesDependencies, Invariant::OrderHolds);
}

#[test]
fn it_catches_a_witness_that_always_agrees() {
    assert_caught(Defect::WitnessAlwaysAgrees, Invariant::NothingIsDuplicated);
}

#[test]
fn it_catches_a_provider_without_a_binding() {
    assert_caught(Defect::NoBinding, Invariant::WrongTargetsAreLeftAlone);
}

#[test]
fn it_catches_an_unreadable_identity_that_passes() {
    assert_caught(Defect::UnreadableIdentityPasses, Invariant::WrongTargetsAreLeftAlone);
}

#[test]
fn it_catches_a_plan_file_that_loses_its_targets() {
    assert_caught(Defect::PlanFileLosesTargets, Invariant::WrongTargetsAreLeftAlone);
}

#[test]
fn it_catches_an_overwriting_create_that_claims_to_fail() {
    assert_caught(Defect::OverwriteClaimsToFail, Invariant::StrangersAreLeftAlone);
}

#[test]
fn it_catches_a_timeout_that_counts_as_part_of_the_address() {
    assert_caught(Defect::TimeoutIsPartOfAddress, Invariant::NoFalseAlarm);
}

#[test]
fn it_catches_throttling_that_is_not_retried() {
    assert_caught(Defect::ThrottlingLooksFinal, Invariant::NoFalseAlarm);
}

#[test]
fn it_catches_a_side_file_that_outranks_a_found_object() {
    assert_caught(Defect::SideCopyLooksConfirmed, Invariant::NoFalseAlarm);
}

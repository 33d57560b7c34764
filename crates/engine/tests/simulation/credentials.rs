//! Chooses where a run leads. A wrong target is chosen only where the rule in `docs/targets.md` can notice it.
//! `is_noticed` rules out the rest, such as those under "What is not caught".

use std::collections::BTreeSet;

use trueform_binding::Standing;
use trueform_state::State;

use crate::audit::{Recorded, recorded_id};
use crate::blueprint::{Blueprint, Configuration};
use crate::cloud::ANONYMOUS;
use crate::target::{Credentials, IdentityRead, Platform, WrongTarget};
use crate::world::World;

/// What a run starts from.
pub struct Start<'s> {
    pub state: &'s State,
    pub blueprint: &'s Blueprint,
    /// `state` is that of a saved plan, which has the targets that it was made for.
    pub is_saved_plan: bool,
}

pub fn choose(world: &mut World, start: &Start, percent_wrong: usize) -> Credentials {
    let (platform, dice) = (world.home.platform, &mut world.dice);
    let right = Credentials {
        uses_tunnel: dice.percent(12),
        has_other_login: dice.percent(25),
        has_other_timeout: dice.percent(25),
        identity_read: match (dice.below(20), platform) {
            (0, Platform::Account | Platform::Cluster) => IdentityRead::Fails,
            (1..=3, Platform::Cluster) => IdentityRead::Forbidden,
            _ => IdentityRead::Works,
        },
        ..Credentials::default()
    };
    let wrong_target = dice.pick(platform.wrong_targets()).filter(|_| dice.percent(percent_wrong));
    let mut wrong = Credentials { wrong_target, ..Credentials::default() };
    if wrong_target != Some(WrongTarget::Gateway) && !world.home.has_server_ids && dice.percent(50) {
        let named = start.state.objects.iter().filter(|(at, _)| {
            at.instance.is_managed() && *at.instance.resource.type_name != *ANONYMOUS && dice.percent(70)
        });
        wrong.namesakes = BTreeSet::from_iter(named.map(|(_, record)| recorded_id(record)));
    }
    let is_noticed = |configuration| is_noticed(world, start, configuration, &wrong);
    let chosen =
        if wrong_target.is_some() && Configuration::ALL.into_iter().all(is_noticed) { wrong } else { right };
    tally(world, &chosen);
    chosen
}

fn is_noticed(world: &World, start: &Start, configuration: Configuration, wrong: &Credentials) -> bool {
    let Recorded { ids, intents, binding } = Recorded::under(start.state, configuration);
    if ids.is_empty() && intents == 0 {
        let is_used = start.blueprint.blocks.values().any(|block| block.configuration == configuration);
        // Its login comes through the other configuration, unless a plan or a namesake supplies that.
        let waits = configuration == Configuration::Aliased
            && start.blueprint.login_from.is_some()
            && !start.is_saved_plan
            && wrong.namesakes.is_empty();
        if !is_used || waits {
            return true;
        }
        // With nothing recorded, any target is as right as another.
        if !start.is_saved_plan {
            return false;
        }
    }
    // The state is asked only where a binding may rightly be missing, or an engine that kept none would
    // never meet a wrong target.
    let is_bound = !world.may_lack_binding;
    let is_new = (!is_bound || configuration == Configuration::Aliased) && binding.standing == Standing::New;
    let (platform, faults) = (world.home.platform, world.faults);
    let by_identity = platform != Platform::Server && (is_bound || binding.identity.name.is_some());
    let by_records = platform == Platform::Account && !ids.is_empty() && !is_new && !start.is_saved_plan;
    // Another server passes if it has objects with all the recorded names.
    let by_address = wrong.wrong_target == Some(WrongTarget::OtherAddress)
        && (is_bound || binding.address.is_some())
        && (ids.is_empty() || ids.iter().any(|id| !wrong.namesakes.contains(id)));
    // At the same address it passes with a single record or one namesake, and unless every read is answered.
    let by_absence =
        ids.len() >= 2 && wrong.namesakes.is_empty() && !is_new && faults.failed_reads + faults.lies == 0;
    by_identity || by_records || by_address || by_absence
}

fn tally(world: &mut World, chosen: &Credentials) {
    let is_server = world.home.platform == Platform::Server;
    let wrong_target = chosen.wrong_target.map(|wrong| match wrong {
        WrongTarget::OtherIdentity => "other identity",
        WrongTarget::OtherRegion => "other region",
        WrongTarget::OtherAddress => "other address",
        WrongTarget::Unidentified => "other target with an unreadable identity",
        WrongTarget::Gateway if is_server => "gateway without an identity",
        WrongTarget::Gateway => "gateway",
    });
    wrong_target.into_iter().for_each(|it| world.count(it));
    world.count_those([
        ("namesakes in a wrong target", !chosen.namesakes.is_empty()),
        ("wrong target after a peer's write", wrong_target.is_some() && world.is_written_by_peer),
        ("right target with an unreadable identity", chosen.identity_read == IdentityRead::Fails),
    ]);
}

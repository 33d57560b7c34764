//! Holds that run against the direction of the walk.
//!
//! The walk itself holds the changes to what depends on a hole. Here the rest follows: nothing that a
//! held object needs is deleted or replaced, and what was planned on top of such a replacement is held too.
//! Each entry is held at most once, so the cost is linear.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use trueform_address::ObjectAddress;
use trueform_plan::{Action, Blocker, Cause, Change, Hold};
use trueform_syntax::Diagnostic;
use trueform_value::Str;

use super::{Entry, Planner, blocker_of, is_data};
use crate::relation::{Group, family, groups_needed, groups_of};
use crate::tasks::TaskId;

struct Holder<'h, 'p, 'w> {
    planner: &'h Planner<'p, 'w>,
    entries: &'h mut BTreeMap<ObjectAddress, Entry>,
    by_task: HashMap<TaskId, ObjectAddress>,
    /// Deletes and replacements that are not held yet, by their own groups.
    deleting: HashMap<Group, Vec<ObjectAddress>>,
    /// Plain deletes, by the groups that they depend on and by their family of types.
    deleting_behind: HashMap<Group, Vec<ObjectAddress>>,
    deleting_of_type: HashMap<Str, Vec<ObjectAddress>>,
    /// For a recorded object, the create that waits for its name.
    successors: HashMap<ObjectAddress, TaskId>,
    open: Vec<ObjectAddress>,
    /// Replacements that wait for a later round, each with the object that it is kept for.
    postponed: Vec<(ObjectAddress, ObjectAddress)>,
    /// Replacements whose old object stays for now, so that what it needs has yet to be protected.
    staying: Vec<(Change, Blocker)>,
}

impl Planner<'_, '_> {
    /// What an object that does or may exist depends on.
    fn recorded_needs(&self, address: &ObjectAddress) -> Option<Arc<[Str]>> {
        let prior = self.prior.borrow();
        let interrupted =
            || prior.extension.interrupted.get(&address.instance).map(|intent| &intent.dependencies);
        prior.objects.get(address).map(|record| &record.dependencies).or_else(interrupted).cloned()
    }

    pub(super) fn hold_harmful_changes(&self) {
        let entries = &mut *self.entries.borrow_mut();
        let held = entries.iter().filter(|(_, entry)| entry.change.hold.is_some() && !is_data(&entry.change));
        let open: Vec<ObjectAddress> = held.map(|(address, _)| address.clone()).collect();
        if !open.is_empty() {
            Holder::new(self, entries, open).run();
        }
        // What was read for a change that is held, or is to be read again, does not belong in the state.
        for change in entries.values().map(|entry| &entry.change) {
            let is_stale = match change.hold {
                Some(_) => change.import_id.is_some(),
                None => change.action == Action::Read && !change.after.is_wholly_known(),
            };
            if is_stale {
                let (prior, address) = (&mut *self.prior.borrow_mut(), &change.address.instance);
                prior.objects.remove(&change.address);
                // Without the import, an interrupted create is as open as it was.
                if let Some(intent) = self.base.extension.interrupted.get(address) {
                    prior.extension.interrupted.insert(address.clone(), intent.clone());
                }
            }
        }
    }
}

impl<'h, 'p, 'w> Holder<'h, 'p, 'w> {
    fn new(
        planner: &'h Planner<'p, 'w>,
        entries: &'h mut BTreeMap<ObjectAddress, Entry>,
        open: Vec<ObjectAddress>,
    ) -> Self {
        let by_task = entries.iter().map(|(address, entry)| (entry.task, address.clone())).collect();
        let (mut deleting, mut deleting_behind, mut deleting_of_type) =
            <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (address, Entry { change, .. }) in
            entries.iter().filter(|(_, entry)| entry.change.action.deletes())
        {
            groups_of(&address.instance)
                .into_iter()
                .for_each(|group| deleting.entry(group).or_default().push(address.clone()));
            if let (Action::Delete, Some(record)) =
                (change.action, planner.prior.borrow().objects.get(address))
            {
                for group in groups_needed(&address.instance, &record.dependencies) {
                    deleting_behind.entry(group).or_default().push(address.clone());
                }
                deleting_of_type
                    .entry(family(&address.instance.resource.type_name).into())
                    .or_default()
                    .push(address.clone());
            }
        }
        let successors =
            entries.values().filter_map(|it| Some((it.change.predecessor.clone()?, it.task))).collect();
        Self {
            planner,
            successors,
            entries,
            by_task,
            deleting,
            deleting_behind,
            deleting_of_type,
            open,
            postponed: Vec::new(),
            staying: Vec::new(),
        }
    }

    /// A deferred record whose block is gone may be the very object that a create is about to make again.
    fn hold_creates_beside_unread_records(&mut self) {
        let is_dropped =
            |entry: &&Entry| entry.node.is_none() && entry.change.hold == Some(Hold::UnknownProvider);
        let kind = |change: &Change| {
            (change.provider.clone(), family(&change.address.instance.resource.type_name).to_owned())
        };
        let dropped = self.entries.values().filter(is_dropped);
        let dropped: HashMap<_, _> = dropped.map(|it| (kind(&it.change), blocker_of(&it.change))).collect();
        let creates = self.entries.values().filter(|entry| entry.change.awaits_provider);
        let held =
            creates.filter_map(|entry| Some((entry.task, dropped.get(&kind(&entry.change))?.clone()?)));
        for (task, blocker) in held.collect::<Vec<_>>() {
            self.hold_with_dependents(task, &blocker);
        }
    }

    fn hold_with_dependents(&mut self, task: TaskId, blocker: &Blocker) {
        self.hold_task(task, blocker);
        self.hold_behind(task, blocker);
    }

    fn run(mut self) {
        self.hold_creates_beside_unread_records();
        // The first hold on a change stays, so the weightier causes go first: from the end of the list.
        self.open.sort_by_key(|address| {
            self.entries[address].change.hold.as_ref().map(|hold| (hold.cause(), starts_deferral(hold)))
        });
        while let Some(address) = self.open.pop() {
            let Entry { change, node, .. } = &self.entries[&address];
            let (change, node, Some(blocker)) = (change.clone(), *node, blocker_of(change)) else { continue };
            // An object and the one that takes over its name go together, or not at all.
            if let Some(successor) = self.successors.remove(&address) {
                self.hold_with_dependents(successor, &blocker);
            }
            let is_dropped = |at: &&ObjectAddress| {
                self.entries.get(at).is_some_and(|it| it.change.action == Action::Delete)
            };
            if let Some(predecessor) = change.predecessor.as_ref().filter(is_dropped) {
                self.hold(predecessor, Hold::NeededBy(blocker.clone()));
            }
            if change.hold == Some(Hold::Hole) {
                let groups = groups_of(&address.instance);
                for dependent in groups
                    .iter()
                    .flat_map(|group| self.deleting_behind.remove(group))
                    .flatten()
                    .collect::<Vec<_>>()
                {
                    self.hold(&dependent, Hold::After(blocker.clone()));
                }
            }
            let Some(dependencies) = self.planner.recorded_needs(&address) else {
                // It may be a dropped object's successor under a new name.
                for predecessor in self
                    .deleting_of_type
                    .remove(family(&address.instance.resource.type_name))
                    .unwrap_or_default()
                {
                    self.hold(&predecessor, Hold::NeededBy(blocker.clone()));
                }
                continue;
            };
            let mut needed = groups_needed(&address.instance, &dependencies);
            if let (Some(node), true) = (node, blocker.cause == Cause::Hole) {
                needed.extend(groups_needed(&address.instance, self.planner.walk.graph.dependencies(node)));
            }
            self.protect_all(needed, &change, &blocker);
            while let Some((change, blocker)) = self.staying.pop() {
                let dependencies = self.planner.recorded_needs(&change.address).unwrap_or_default();
                self.protect_all(groups_needed(&change.address.instance, &dependencies), &change, &blocker);
            }
        }
        if !self.postponed.is_empty() && self.is_stuck() {
            self.postponed.iter().for_each(|(target, held)| self.refuse(target, held));
        }
    }

    fn protect_all(&mut self, needed: Vec<Group>, held: &Change, blocker: &Blocker) {
        for group in needed {
            let mut spared = self.deleting.remove(&group).unwrap_or_default();
            spared.retain(|target| !self.protect(target, held, blocker));
            self.deleting.insert(group, spared);
        }
    }

    /// Whether the next round would be this one again, with no hole to explain that.
    fn is_stuck(&self) -> bool {
        self.entries.values().all(|Entry { change, .. }| match &change.hold {
            Some(hold) => *hold != Hold::Hole,
            None => !change.acts() || is_data(change),
        })
    }

    fn refuse(&self, target: &ObjectAddress, held: &ObjectAddress) {
        let detail = format!(
            "{target} must be replaced before {held} can be planned, but the recorded {held} depends on it. Set \
             create_before_destroy on {target}, or first destroy {held} with -target."
        );
        self.planner
            .walk
            .report(Diagnostic::error("Cannot replace what a deferred object depends on", detail));
    }

    /// `held` depends on `target`, which is to be deleted or replaced. Returns whether that is settled.
    fn protect(&mut self, target: &ObjectAddress, held: &Change, blocker: &Blocker) -> bool {
        let is_late = target.deposed.is_some()
            || self.planner.base.objects.get(target).is_some_and(|it| it.create_before_destroy);
        let walk = self.planner.walk;
        let is_only_recorded = |change: &Change| {
            let block = walk.graph.declaration(&target.instance).map(|it| it.block);
            !walk.targets.has_target(&change.provider)
                && block.is_some_and(|block| !block.provisioners.iter().any(|it| it.on_destroy))
        };
        let Some(Entry { change, .. }) =
            self.entries.get_mut(target).filter(|entry| entry.change.hold.is_none())
        else {
            return true;
        };
        match change.action {
            _ if blocker.cause != Cause::Deferral => {}
            // Holding these replacements would keep the deferral from ever ending.
            Action::CreateThenDelete => {
                if !std::mem::replace(&mut change.keeps_deposed, true) {
                    self.staying.push((change.clone(), blocker.clone()));
                }
                return false;
            }
            // A provider's generated password, say. Nothing real is taken from under what is held.
            Action::DeleteThenCreate
                if held.hold == Some(Hold::UnknownProvider) && is_only_recorded(change) =>
            {
                return true;
            }
            Action::DeleteThenCreate if held.hold.as_ref().is_some_and(starts_deferral) => {
                self.refuse(target, &held.address);
                return true;
            }
            // An update comes after such a delete in any plan.
            _ if held.action == Action::Update && !is_late => return false,
            Action::DeleteThenCreate => self.postponed.push((target.clone(), held.address.clone())),
            _ => {}
        }
        self.hold(target, Hold::NeededBy(blocker.clone()));
        self.hold_behind(self.entries[target].task, blocker);
        true
    }

    fn hold_behind(&mut self, task: TaskId, blocker: &Blocker) {
        let behind = self.planner.walk.tasks.borrow_mut().hold_behind(task, blocker);
        behind.into_iter().for_each(|task| self.hold_task(task, blocker));
    }

    fn hold_task(&mut self, task: TaskId, blocker: &Blocker) {
        let hold = Hold::After(blocker.clone());
        if let Some(address) = self.by_task.get(&task).cloned() {
            self.hold(&address, hold);
        } else if let Some(output) =
            self.planner.outputs.borrow_mut().get_mut(&task).filter(|it| it.action != Action::Noop)
        {
            output.hold.get_or_insert(hold);
        }
    }

    fn hold(&mut self, address: &ObjectAddress, hold: Hold) {
        let Some(Entry { change, .. }) = self.entries.get_mut(address) else { return };
        if change.hold.is_none() && change.acts() {
            change.hold = Some(hold);
            self.planner.walk.node_done(&|| change.step());
            self.open.extend((!is_data(change)).then(|| address.clone()));
        }
    }
}

fn starts_deferral(hold: &Hold) -> bool {
    matches!(hold, Hold::UnknownInstances | Hold::UnknownProvider | Hold::UnknownKind)
}

//! The way out of each hole. It names only flags that help, and that the command takes.

use trueform_address::InstanceAddress;
use trueform_observe::{Reason, Unobserved};
use trueform_plan::HoleKind;

/// What the command that met a hole can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// It plans, and takes `-rebind`, `-adopt` and `-accept-absent`.
    Planning,
    /// It applies a saved plan, which takes none of them.
    SavedPlan,
    /// It only looks.
    Looking,
}

/// `subject` is the hole's address, or a placeholder for several.
pub(crate) fn way_out(name: &str, hole: &Unobserved, subject: &str, command: Command) -> String {
    let (remedy, flag) = remedies(hole, subject);
    match (
        flag.filter(|_| is_managed(name) || HoleKind::of(hole).is_some_and(HoleKind::yields_to_rebind)),
        command,
    ) {
        (Some(flag), Command::Planning) => format!("{remedy} {flag}"),
        (Some(_), Command::SavedPlan) => {
            format!("{remedy} Then make a new plan, which names any other way out.")
        }
        (None, Command::SavedPlan) => format!("{remedy} Then make a new plan."),
        (Some(_), Command::Looking) => format!("{remedy} `trueform plan` names the other ways out."),
        (None, _) => remedy.to_owned(),
    }
}

pub(crate) fn is_managed(name: &str) -> bool {
    name.contains(" (deposed") || name.parse().is_ok_and(|address: InstanceAddress| address.is_managed())
}

/// How to remove the cause, and how to give one's word instead.
fn remedies(hole: &Unobserved, subject: &str) -> (&'static str, Option<String>) {
    let rebind = |condition: &str| {
        Some(format!("If {condition}, give -rebind: what is missing there then counts as gone."))
    };
    let absent = |condition: &str| Some(format!("If {condition}, give -accept-absent={subject}."));
    match (HoleKind::of(hole), hole.reason) {
        (Some(HoleKind::WrongTarget), _) => (
            "Check the provider's credentials, region and context, and the variables that set them.",
            rebind("the new target is the right one"),
        ),
        (Some(HoleKind::UnexpectedTarget), _) => (
            "Point the provider at the expected target and let it read its identity, or correct the expect block.",
            None,
        ),
        (Some(HoleKind::UnidentifiedTarget), _) => (
            "Check that the provider reaches the right server, and may read its identity.",
            rebind("you know that it is the right target"),
        ),
        (Some(HoleKind::MovedTarget), _) => (
            "Check the provider's arguments, and the environment variables that it reads.",
            rebind("the new address is the right one"),
        ),
        (Some(HoleKind::EmptyTarget), _) => (
            "Check that the provider reaches the right server, and not a gateway that answers \"not found\".",
            rebind("the objects are really gone"),
        ),
        (Some(HoleKind::ProviderRemoved), _) => {
            ("Put the provider block back until its objects are destroyed.", absent("the object is gone"))
        }
        (Some(HoleKind::ProviderFailed), _) => ("Correct the provider's configuration.", None),
        (Some(HoleKind::UnreadableRecord), _) => {
            ("Install the version of the provider that wrote the record.", None)
        }
        (Some(HoleKind::NameTaken), _) => {
            ("Give one of the two another name, or use removed and import blocks.", None)
        }
        (Some(HoleKind::Exists), _) | (None, Reason::Filtered) => (
            "Choose another name, or import the object.",
            Some(format!("To import it in this run, give -adopt={subject}.")),
        ),
        (Some(HoleKind::LookUpFailed), _) => (
            "The create might take over an object of that name, so let the provider look for one.",
            absent("you know that there is none"),
        ),
        (Some(HoleKind::Interrupted), _) => (
            "Look for the new object yourself, and import or delete it if it is there.",
            absent("there is none left"),
        ),
        (Some(HoleKind::NotLookedFor), _) => ("It can be observed once it is applied or imported.", None),
        (None, Reason::NoCredentials) => ("Give the provider credentials that may read it.", None),
        (None, Reason::NoBinding) => {
            ("Check which server the provider leads to, and that it can be reached.", None)
        }
        (None, Reason::ReadFailed | Reason::UnsupportedKind) => {
            ("Remove that cause.", absent("the object is gone"))
        }
    }
}

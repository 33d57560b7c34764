//! What a run has found, and the conditions that say so.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use trueform::observe::Observation;
use trueform::{Drift, Error, ErrorKind, Severity};
use trueform_render::{Command, Style};

use super::resource::{RootModule, Status};

const LONGEST_MESSAGE: usize = 4000;
const MOST_LISTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    InSync,
    Applied,
    Destroyed,
    Applying,
    ApplyFailed,
    AwaitingApproval,
    ChangesPending,
    Drifted,
    InvalidSpec,
    RecordFailed,
    Deferred,
    DependencyNotReady,
    DependentsRemain,
    /// Named for its cause, such as `NoCredentials`.
    Hole(String),
    InitFailed,
    InputUnavailable,
    Interrupted,
    PlanFailed,
    SourceUnavailable,
    StateChanged,
    StateLocked,
    Suspended,
    Timeout,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
    /// `None` unless everything was observed.
    drift: Option<Drift>,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hole(name) => f.write_str(name),
            _ => write!(f, "{self:?}"),
        }
    }
}

impl Reason {
    /// Whether the next run comes after a back-off, and not after the interval.
    pub fn is_failure(&self) -> bool {
        use Reason::*;
        !matches!(
            self,
            InSync
                | Applied
                | Destroyed
                | Applying
                | AwaitingApproval
                | ChangesPending
                | Drifted
                | DependencyNotReady
                | DependentsRemain
                | Suspended
        )
    }
}

pub fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Without the lines of source and the values that the command would show.
fn describe(error: &Error) -> String {
    let errors = error.diagnostics().iter().filter(|it| it.severity == Severity::Error).map(|it| {
        let place = it.range.iter().map(|range| format!("{}:{}", range.filename, range.start.line));
        let heading = Vec::from_iter(place.chain(it.address.clone()).chain([it.summary.clone()])).join(": ");
        // The parser quotes pieces of a variable's text, which may be a Secret's.
        let is_in_value = it.range.as_ref().is_some_and(|range| range.filename.starts_with('<'));
        if is_in_value || it.detail.is_empty() { heading } else { format!("{heading}. {}", it.detail) }
    });
    Vec::from_iter(errors).join("\n")
}

fn upper_camel(words: &str) -> String {
    let word = |word: &str| {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
    };
    words.split(|it: char| !it.is_ascii_alphanumeric()).map(word).collect()
}

fn truth(value: Option<bool>) -> &'static str {
    value.map_or("Unknown", |value| if value { "True" } else { "False" })
}

impl Finding {
    /// Of a run that has not observed everything.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), drift: None }
    }

    /// Of one that has.
    pub fn observed(reason: Reason, message: impl Into<String>, drift: Drift) -> Self {
        Self { drift: Some(drift), ..Self::new(reason, message) }
    }

    pub fn of_holes(observation: &Observation) -> Option<Self> {
        let hole = observation.unobserved().values().next()?;
        let reason = upper_camel(hole.summary.as_deref().unwrap_or(hole.reason.code()));
        let mut message =
            trueform_render::holes(observation, Command::Planning, Style::PLAIN).trim().to_owned();
        if message.contains("give -") {
            message += " A flag is for the command line: suspend this resource, and apply its configuration yourself.";
        }
        Some(Self::new(Reason::Hole(reason), message))
    }

    /// `reason` is for an error that has none of its own.
    pub fn of_error(reason: Reason, error: &Error) -> Self {
        let holes = error.outcome().and_then(|outcome| Self::of_holes(&outcome.observation));
        match (error.kind(), holes) {
            (ErrorKind::Locked | ErrorKind::Stale, _) => Self::new(Reason::StateLocked, describe(error)),
            (ErrorKind::Unobserved, Some(holes)) => holes,
            (_, Some(holes)) => Self::new(holes.reason, format!("{}\n{}", describe(error), holes.message)),
            (_, None) => Self::new(reason, describe(error)),
        }
    }

    /// `None` where that is not known.
    pub fn is_ready(&self) -> Option<bool> {
        match (&self.reason, &self.drift) {
            (Reason::InSync | Reason::Applied, Some(_)) => Some(true),
            (Reason::InvalidSpec | Reason::ApplyFailed, _) | (_, Some(_)) => Some(false),
            (_, None) => None,
        }
    }

    /// Sets the conditions in `status`, which is `module`'s. Every message passes through `mask`.
    pub fn record(
        &self,
        module: &RootModule,
        status: &mut Status,
        mask: impl Fn(&str) -> String,
        now: Timestamp,
    ) {
        let all = [
            ("Ready", (self.is_ready(), self.reason.to_string(), self.message.clone())),
            ("Drifted", self.drifted()),
            ("AwaitingApproval", approval(module, status)),
        ];
        let condition = |(name, (value, reason, message)): (&str, (_, _, String))| {
            let earlier = status.conditions.iter().find(|it| it.type_ == name && it.status == truth(value));
            Condition {
                type_: name.to_owned(),
                status: truth(value).to_owned(),
                reason,
                message: shortened(&mask(&message), LONGEST_MESSAGE),
                observed_generation: Some(module.generation()),
                last_transition_time: earlier.map_or(Time(now), |it| it.last_transition_time.clone()),
            }
        };
        status.conditions = all.map(condition).into();
        status.observed_generation = module.generation();
    }

    fn drifted(&self) -> (Option<bool>, String, String) {
        let Some(Drift { objects, parts, .. }) = &self.drift else {
            return (None, self.reason.to_string(), "The last run could not tell. Ready says why.".into());
        };
        let objects = (!objects.is_empty()).then(|| format!("Changed outside: {}.", listed(objects)));
        match Vec::from_iter(objects.into_iter().chain(parts.iter().cloned())).join("\n") {
            none if none.is_empty() => (Some(false), "NoDrift".into(), "Nothing has changed outside.".into()),
            message => (Some(true), "ChangedOutside".into(), message),
        }
    }
}

fn approval(module: &RootModule, status: &Status) -> (Option<bool>, String, String) {
    let approved = &*module.spec.approved_plan;
    let is_stale = !approved.is_empty() && status.last_applied_plan.as_deref() != Some(approved);
    let (waits, reason, message) = match status.plan_id() {
        None => (false, "NoPlan", "No plan waits.".to_owned()),
        Some(id) if id == approved => (false, "Approved", format!("The plan {id} is approved.")),
        Some(id) if is_stale => (
            true,
            "StaleApproval",
            format!(
                "{approved:?} is not the current plan, so it is not applied. Review the plan {id}, and set spec.approvedPlan to that."
            ),
        ),
        Some(id) => (true, "PlanReady", format!("Review the plan {id}, and set spec.approvedPlan to that.")),
    };
    (Some(waits), reason.to_owned(), message)
}

/// To `limit` bytes.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
    }
}

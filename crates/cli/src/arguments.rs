//! From the peers' way of writing arguments to parsed flags.

use std::ffi::OsString;

use clap::error::ContextKind;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};
use trueform_project::Assignment;

use crate::Status;
use crate::flags::Flags;

/// Commands and `state` verbs that are no typing mistake.
const PEERS_ONLY: [&str; 20] = [
    "console",
    "fmt",
    "force-unlock",
    "get",
    "graph",
    "import",
    "login",
    "logout",
    "metadata",
    "mv",
    "providers",
    "pull",
    "push",
    "refresh",
    "replace-provider",
    "show",
    "taint",
    "test",
    "untaint",
    "workspace",
];

pub(crate) struct Invocation {
    pub flags: Flags,
    /// `-var` and `-var-file`, in the order given. A `-var` without `=` is an `Err`.
    pub assignments: Result<Vec<Assignment>, ()>,
}

/// An `Err` has been explained already.
pub(crate) fn parse(words: Vec<OsString>) -> Result<Invocation, Status> {
    let words = with_environment(words.into_iter().map(with_two_dashes).collect()).map_err(|variable| {
        eprintln!("Error: {variable} has an unclosed quote.");
        Status::Error
    })?;
    let explain = |error: clap::Error| {
        match error.get(ContextKind::InvalidSubcommand).map(ToString::to_string) {
            Some(verb) if PEERS_ONLY.contains(&&*verb) => {
                eprintln!(
                    "Error: trueform does not support {verb:?} here yet. OpenTofu's works on the same directory."
                );
            }
            _ => _ = error.print(),
        }
        // The usual status for a usage error, 2, means "changes" here.
        if error.use_stderr() { Status::Error } else { Status::Done }
    };
    let matches = command().try_get_matches_from(words).map_err(explain)?;
    let innermost = std::iter::successors(Some(&matches), |matches| Some(matches.subcommand()?.1)).last();
    let assignments = assignments(innermost.unwrap_or(&matches));
    Ok(Invocation { flags: Flags::from_arg_matches(&matches).map_err(explain)?, assignments })
}

/// Module sources and backends can use variables, so every command takes them.
pub(crate) fn command() -> clap::Command {
    fn with_variables(command: clap::Command) -> clap::Command {
        if command.has_subcommands() {
            return command.mut_subcommands(with_variables);
        }
        if command.get_arguments().any(|flag| flag.get_id() == "var") {
            return command;
        }
        let flag = |id, name, value, help| {
            Arg::new(id).long(name).value_name(value).help(help).action(ArgAction::Append)
        };
        command.arg(flag("var", "var", "NAME=VALUE", "Set a variable; may be repeated")).arg(flag(
            "var_file",
            "var-file",
            "FILE",
            "Set variables from a file; may be repeated",
        ))
    }
    with_variables(Flags::command())
}

fn with_two_dashes(word: OsString) -> OsString {
    match word.as_encoded_bytes() {
        [b'-', first, _, ..] if first.is_ascii_lowercase() => {
            [OsString::from("-"), word].into_iter().collect()
        }
        _ => word,
    }
}

/// Puts `TF_CLI_ARGS` and `TF_CLI_ARGS_command` right after the command, so that typed flags override them.
fn with_environment(mut words: Vec<OsString>) -> Result<Vec<OsString>, String> {
    if words.len() == 2 && ["-v", "--version"].iter().any(|flag| words[1] == *flag) {
        words[1] = "version".into();
    }
    let is_command =
        |at: &usize| !words[*at].as_encoded_bytes().starts_with(b"-") && words[at - 1] != "--chdir";
    let Some(mut at) = (1..words.len()).find(is_command) else { return Ok(words) };
    let mut name = words[at].to_string_lossy().into_owned();
    if let ("state", Some(verb)) = (&*name, words.get(at + 1)) {
        (name, at) = (format!("state_{}", verb.to_string_lossy()), at + 1);
    }
    for variable in [format!("TF_CLI_ARGS_{name}"), "TF_CLI_ARGS".to_owned()] {
        let extra = shlex::split(&std::env::var(&variable).unwrap_or_default()).ok_or(variable)?;
        words.splice(at + 1..at + 1, extra.into_iter().map(|word| with_two_dashes(word.into())));
    }
    Ok(words)
}

fn assignments(matches: &ArgMatches) -> Result<Vec<Assignment>, ()> {
    let given = |flag: &str| {
        let values = matches.try_get_raw(flag).ok().flatten();
        values
            .into_iter()
            .flat_map(|values| matches.indices_of(flag).into_iter().flatten().zip(values))
            .collect::<Vec<_>>()
    };
    let mut all: Vec<_> =
        given("var_file").into_iter().map(|(at, path)| (at, Assignment::File(path.into()))).collect();
    for (at, text) in given("var") {
        let (name, value) = text.to_str().and_then(|text| text.split_once('=')).ok_or(())?;
        all.push((at, Assignment::Text(name.to_owned(), value.to_owned())));
    }
    all.sort_by_key(|(at, _)| *at);
    Ok(all.into_iter().map(|(_, assignment)| assignment).collect())
}

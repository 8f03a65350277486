//! Go's flag syntax in front of clap.

use std::any::TypeId;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::str::FromStr;

use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command, Parser};

pub(crate) const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// klog's flags other than `-v`, each with whether it is a boolean.
const IGNORED_KLOG_FLAGS: [(&str, bool); 15] = [
    ("add_dir_header", true),
    ("alsologtostderr", true),
    ("alsologtostderrthreshold", false),
    ("legacy_stderr_threshold_behavior", true),
    ("log_backtrace_at", false),
    ("log_dir", false),
    ("log_file", false),
    ("log_file_max_size", false),
    ("log_flush_frequency", false),
    ("logtostderr", true),
    ("one_output", true),
    ("skip_headers", true),
    ("skip_log_headers", true),
    ("stderrthreshold", false),
    ("vmodule", false),
];

/// The value of a comma-separated flag. `-flag=` is the empty list, and a repeated flag replaces it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List(pub Vec<String>);

impl FromStr for List {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(items(text).map(String::from).collect()))
    }
}

pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Reads the command line as Go does: `-flag`, `--flag`, `-flag=value`, `-flag value`, `-bool=false`.
///
/// Every field of `F` needs `#[arg(long)]`. After `-h` or `-version` the process exits with 0, and
/// after a wrong flag with 2.
pub fn parse_flags<F: Parser>() -> F {
    let arguments = std::env::args_os().skip(1).map(|one| one.to_string_lossy().into_owned());
    // A closed pipe is no reason to fail here.
    parse(arguments).unwrap_or_else(|stop| match stop {
        Stop::Answer(text) => {
            let _ = writeln!(std::io::stdout(), "{text}");
            std::process::exit(0)
        }
        Stop::Mistake(text) => {
            let name = F::command().get_name().to_owned();
            let _ = writeln!(std::io::stderr(), "{name}: {text} (-h lists the flags)");
            std::process::exit(2)
        }
    })
}

/// Reads the flags of `F` out of another process's arguments, and passes over all others.
///
/// The error is one line that says which flag is wrong.
pub fn parse_known_flags<F: Parser>(arguments: &[String]) -> Result<F, String> {
    let command = F::command();
    let (mut arguments, mut known) = (arguments.iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        let name = argument
            .strip_prefix('-')
            .and_then(|flag| flag.trim_start_matches('-').split('=').next());
        if let Some(flag) =
            command.get_arguments().find(|flag| names(flag).any(|n| Some(n) == name))
        {
            known.push(argument);
            if !is_switch(flag) && !argument.contains('=') {
                known.extend(arguments.next());
            }
        }
    }
    parse(known.into_iter().cloned()).map_err(|(Stop::Answer(text) | Stop::Mistake(text))| text)
}

#[derive(Debug, PartialEq)]
enum Stop {
    Answer(String),
    Mistake(String),
}

fn parse<F: Parser>(mut arguments: impl Iterator<Item = String>) -> Result<F, Stop> {
    let command = F::command().mut_args(take_go_booleans).args_override_self(true);
    let mut normal = Vec::new();
    while let Some(argument) = arguments.next() {
        // Charts leave empty arguments behind.
        if argument.is_empty() || argument == "--" {
            continue;
        }
        let Some(flag) = argument.strip_prefix("--").or(argument.strip_prefix('-')) else {
            return Err(Stop::Mistake(format!(
                "unexpected argument {argument:?}; a boolean flag takes its value as -flag=false"
            )));
        };
        let (name, attached) = flag.split_once('=').map_or((flag, None), |(n, v)| (n, Some(v)));
        let mut value = |is_switch: bool| match attached {
            Some(value) => Ok(value.to_owned()),
            None if is_switch => Ok("true".to_owned()),
            None => arguments.next().ok_or(Stop::Mistake(format!("-{name} needs a value"))),
        };
        if let Some(known) = command.get_arguments().find(|known| names(known).any(|n| n == name)) {
            normal.push(format!("--{name}={}", value(is_switch(known))?));
        } else if let Some(&(_, is_switch)) = IGNORED_KLOG_FLAGS.iter().find(|(n, _)| *n == name) {
            value(is_switch)?;
        } else {
            return Err(match name {
                "h" | "help" => Stop::Answer(help(&command)),
                "version" => Stop::Answer(format!("{} {VERSION}", command.get_name())),
                _ => Stop::Mistake(unknown(&command, name)),
            });
        }
    }
    let matches = command.no_binary_name(true).try_get_matches_from(normal);
    matches
        .and_then(|all| F::from_arg_matches(&all))
        .map_err(|error| Stop::Mistake(explain(&error)))
}

fn names(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
}

fn is_switch(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<bool>()
}

fn take_go_booleans(flag: Arg) -> Arg {
    if !is_switch(&flag) {
        return flag;
    }
    let is_off_unless_given =
        !flag.get_action().takes_values() && flag.get_default_values().is_empty();
    let flag = flag.action(ArgAction::Set).value_parser(boolean);
    if is_off_unless_given { flag.default_value("false") } else { flag }
}

pub(crate) fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

fn unknown(command: &Command, name: &str) -> String {
    let scored =
        command.get_arguments().flat_map(names).map(|known| (strsim::jaro(name, known), known));
    match scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("unknown flag -{name}; did you mean -{nearest}?"),
        None => format!("unknown flag -{name}"),
    }
}

/// clap's complaint on one line, with the flag as Go spells it.
fn explain(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string);
    let valid = context(ContextKind::ValidValue).filter(|values| !values.is_empty());
    let cause = error.source().map(ToString::to_string);
    let cause = cause.or(valid.map(|values| format!("expected one of {values}")));
    match (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue), cause) {
        (Some(flag), Some(value), Some(cause)) => {
            let name = flag.trim_start_matches('-').split(' ').next().unwrap_or_default();
            format!("invalid value {value:?} for -{name}: {cause}")
        }
        _ => {
            let text = error.to_string().replace("--", "-");
            let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            first.split_whitespace().collect::<Vec<_>>().join(" ")
        }
    }
}

fn help(command: &Command) -> String {
    let mut text = command.get_about().map(|about| format!("{about}\n\n")).unwrap_or_default();
    let _ = writeln!(text, "Usage: {} [flags]\n", command.get_name());
    for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
        let _ = write!(text, "  -{}", flag.get_long().unwrap_or_default());
        if let (false, Some([value, ..])) = (is_switch(flag), flag.get_value_names()) {
            let _ = write!(text, " {value}");
        }
        let _ = write!(
            text,
            "\n      {}",
            flag.get_help().map(ToString::to_string).unwrap_or_default()
        );
        let default = flag.get_default_values().first().map(|value| value.to_string_lossy());
        if let Some(default) = default.filter(|value| !value.is_empty() && value != "false") {
            let _ = write!(text, " (default {default})");
        }
        text.push('\n');
    }
    text + "  -version\n      Print the version and exit\n\nThe other flags of klog are accepted and have no effect."
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CommonFlags, Gates, GrpcFlags};

    /// Tests flags.
    #[derive(Debug, Parser)]
    #[command(name = "nfd-test")]
    struct Flags {
        /// Run once.
        #[arg(long)]
        oneshot: bool,
        #[arg(long, default_value_t = true, alias = "old-controller")]
        controller: bool,
        #[arg(long)]
        no_publish: Option<bool>,
        #[arg(long)]
        sources: Option<List>,
        /// How often.
        #[arg(long, default_value = "1h", value_name = "DURATION")]
        interval: nfd_yaml::Duration,
        #[arg(long, requires = "sources")]
        needy: Option<String>,
        #[command(flatten)]
        common: CommonFlags,
        #[command(flatten)]
        grpc: GrpcFlags,
    }

    #[test]
    fn flags_of_another_release_are_passed_over() {
        let line = "-new-switch -oneshot -new-option value --sources a,b --newer=1 -port=9";
        let flags: Flags =
            parse_known_flags(&line.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();

        assert!(flags.oneshot);
        assert_eq!((flags.sources, flags.common.port()), ("a,b".parse().ok(), 9));
    }

    fn flags(line: &str) -> Result<Flags, Stop> {
        parse(line.split(' ').map(String::from))
    }

    #[test]
    fn booleans() {
        for (line, expected) in [
            ("", (false, true, None)),
            ("-oneshot --no-publish", (true, true, Some(true))),
            ("-oneshot=0 -no-publish=false -controller=F", (false, false, Some(false))),
            ("-oneshot -oneshot=false -old-controller=false", (false, false, None)),
        ] {
            let flags = flags(line).unwrap();
            assert_eq!((flags.oneshot, flags.controller, flags.no_publish), expected, "{line}");
        }
    }

    #[test]
    fn lists() {
        for (line, expected) in [
            ("-sources=", &[][..]),
            ("-sources ", &[]),
            ("-sources -cpu,all", &["-cpu", "all"]),
            ("--sources=a -sources=b=c,,d", &["b=c", "d"]),
        ] {
            assert_eq!(flags(line).unwrap().sources.unwrap().0, expected, "{line}");
        }
        assert_eq!(flags("").unwrap().sources, None);
    }

    #[test]
    fn common_flags() {
        let line = "-logtostderr -vmodule a=2 -stderrthreshold=INFO -v 3 -kubeconfig= -interval -1s \
                    -feature-gates=DisableAutoPrefix=true,NodeFeatureAPI=false -feature-gates NodeFeatureAPI=true";
        let Flags { common, interval, .. } = flags(line).unwrap();
        assert_eq!((common.v, common.kubeconfig(), common.port()), (Some(3), None, 8080));
        assert_eq!(common.gates(), Gates { disable_auto_prefix: true, ..Gates::default() });
        assert_eq!(interval.to_string(), "-1s");
    }

    #[test]
    fn the_http_port_of_a_master_and_of_a_worker() {
        for (line, expected) in [
            ("-metrics=2", [Some(8080); 2]),
            ("-enable-nodefeature-api=false", [Some(8081); 2]),
            ("-enable-nodefeature-api=false -port=1", [Some(8081), Some(1)]),
            ("-feature-gates=NodeFeatureAPI=false -port=1 -metrics=2", [Some(2); 2]),
            ("-enable-nodefeature-api=false -metrics=0", [None; 2]),
        ] {
            let Flags { common, grpc, .. } = flags(line).unwrap();
            assert_eq!(
                [true, false].map(|taken| grpc.http_port(&common, taken)),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn a_mistake_is_one_line() {
        for (line, expected) in [
            ("-onshot", "unknown flag -onshot; did you mean -oneshot?"),
            ("-zz=1", "unknown flag -zz"),
            ("-port", "-port needs a value"),
            ("-oneshot false", "unexpected argument \"false\"; a boolean flag takes"),
            ("-oneshot=yes", "invalid value \"yes\" for -oneshot: expected true or false"),
            ("-port=70000", "invalid value \"70000\" for -port: 70000 is not in 0..=65535"),
            ("-interval=5", "invalid value \"5\" for -interval: expected a duration such as"),
            ("-log-format=x", "invalid value \"x\" for -log-format: expected one of text, json"),
            ("-feature-gates=A=true", "invalid value \"A=true\" for -feature-gates: expected one"),
            ("-needy=1", "the following required arguments were not provided: -sources"),
        ] {
            let Err(Stop::Mistake(text)) = flags(line) else { panic!("{line} was accepted") };
            assert!(text.starts_with(expected) && !text.contains('\n'), "{text}");
        }
    }

    #[test]
    fn help_and_version() {
        assert_eq!(flags("-version").unwrap_err(), Stop::Answer(format!("nfd-test {VERSION}")));
        let Err(Stop::Answer(help)) = flags("-h") else { panic!("no help") };
        assert!(help.starts_with("Tests flags\n"), "{help}");
        assert!(help.contains("  -oneshot\n      Run once\n"), "{help}");
        assert!(help.contains("  -interval DURATION\n      How often (default 1h)\n"), "{help}");
    }
}

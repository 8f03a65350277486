//! Generates the tables of docs/flags.md from what the programs print for `-h`.

use std::process::Command;

use nfd_tests::{assert_generated, binary, output};

use super::{page, quoted, rows, section};

const DAEMONS: [&str; 4] = ["nfd-master", "nfd-worker", "nfd-gc", "nfd-topology-updater"];
const START: &str = "<!-- generated: ";
const END: &str = "<!-- end -->";

#[derive(Clone, PartialEq)]
struct Flag {
    name: String,
    default: String,
    meaning: String,
}

impl Flag {
    fn new(name: &str, help: &str) -> Self {
        let (help, choices) = bracketed(help, " [possible values: ", "]");
        let (help, default) = match bracketed(help, " [default: ", "]") {
            (_, "") => bracketed(help, " (default ", ")"),
            found => found,
        };
        Self {
            name: name.replace("[=<BOOL>]", "").replace(['<', '>'], ""),
            default: match default {
                "" | "false" => String::new(),
                words if words.contains(' ') => words.to_owned(),
                value => format!("`{value}`"),
            },
            meaning: if choices.is_empty() { help.into() } else { format!("{help}: {choices}") },
        }
    }

    fn row(&self, more: &str) -> String {
        format!("| `{}` |{more} {} | {} |\n", self.name, self.default, self.meaning)
    }
}

/// Splits off a remark at the end of `text`.
fn bracketed<'a>(text: &'a str, open: &str, close: &str) -> (&'a str, &'a str) {
    text.strip_suffix(close).and_then(|text| text.rsplit_once(open)).unwrap_or((text, ""))
}

fn help(command: &str) -> String {
    let (program, words) = command.split_once(' ').unwrap_or((command, ""));
    let help = output(Command::new(binary(program)).args(words.split_whitespace()).arg("-h"));
    help.unwrap().split("\nExamples:").next().unwrap().to_owned()
}

/// The indented entries. The text of one is beside its name, or on the line below.
fn entries(help: &str) -> Vec<(&str, &str)> {
    let mut lines = help.lines().filter(|line| line.starts_with("  ")).map(str::trim);
    let mut entries = Vec::new();
    while let Some(line) = lines.next() {
        let (name, text) = line.split_once("  ").unwrap_or_else(|| (line, lines.next().unwrap()));
        entries.push((name, text.trim()));
    }
    entries
}

fn flags(help: &str) -> Vec<Flag> {
    let own = entries(help).into_iter().filter(|(name, _)| *name != "-h, --help");
    own.map(|(name, text)| Flag::new(name, text)).collect()
}

/// The flags of one daemon alone, or with `None` those that all have.
fn daemon_table(daemon: Option<&str>) -> String {
    let all = DAEMONS.map(|daemon| flags(&help(daemon)));
    let is_shared = |flag: &Flag| all.iter().all(|flags| flags.contains(flag));
    let mut shown = flags(&help(daemon.unwrap_or(DAEMONS[0])));
    shown.retain(|flag| is_shared(flag) == daemon.is_none());
    let rows: String = shown.iter().map(|flag| flag.row("")).collect();
    format!("| Flag | Default | Meaning |\n|---|---|---|\n{rows}")
}

/// Each command at or below `command` that has no commands of its own, with its help.
fn leaves(command: &str) -> Vec<(String, String)> {
    let help = help(command);
    let Some(list) = help.split("\n\n").find(|block| block.starts_with("Commands:")) else {
        return vec![(command.to_owned(), help)];
    };
    let below = entries(list).into_iter().filter(|(name, _)| *name != "help");
    below.flat_map(|(name, _)| leaves(&format!("{command} {name}"))).collect()
}

/// A tool's commands, and then each flag with the commands that take it.
fn tool_tables(tool: &str) -> String {
    let mut text = "| Command | What it does |\n|---|---|\n".to_owned();
    let mut takers: Vec<(Flag, Vec<String>)> = Vec::new();
    for (command, help) in leaves(tool) {
        let command = command.split_once(' ').unwrap().1;
        text += &format!("| `{command}` | {} |\n", help.lines().next().unwrap());
        for flag in flags(&help) {
            match takers.iter_mut().find(|(known, _)| *known == flag) {
                Some((_, commands)) => commands.push(command.to_owned()),
                None => takers.push((flag, vec![command.to_owned()])),
            }
        }
    }
    text += "\n| Flag or argument | Commands | Default | Meaning |\n|---|---|---|---|\n";
    text.extend(takers.iter().map(|(flag, all)| flag.row(&format!(" {} |", all.join(", ")))));
    text
}

#[test]
fn the_generated_flag_tables_are_fresh() {
    let page = page("flags.md");
    let mut parts = page.split(START);
    let (mut fresh, mut subjects) = (parts.next().unwrap().to_owned(), Vec::new());
    for part in parts {
        let (subject, rest) = part.split_once(" -->").unwrap();
        let tables = match subject {
            "every daemon" => daemon_table(None),
            daemon if DAEMONS.contains(&daemon) => daemon_table(Some(daemon)),
            tool => tool_tables(tool),
        };
        fresh += &format!("{START}{subject} -->\n\n{tables}\n{}", &rest[rest.find(END).unwrap()..]);
        subjects.push(subject);
    }
    assert_generated("docs/flags.md", &fresh);
    for program in std::fs::read_dir(nfd_tests::repository().join("bins")).unwrap() {
        let name = program.unwrap().file_name();
        let has_table = subjects.iter().any(|subject| name == *subject);
        assert!(has_table || name == "toolbox", "{name:?} has no table");
    }
}

#[test]
fn the_flags_beside_the_masters_config_keys_exist() {
    let (help, table) = (help("nfd-master"), section("master.md", "Config"));
    let known: Vec<_> =
        entries(&help).iter().filter_map(|(name, _)| name.split(' ').next()).collect();
    let named: Vec<_> = rows(&table).iter().flat_map(|row| quoted(row[3])).collect();
    assert!(!named.is_empty() && named.iter().all(|flag| known.contains(flag)), "{named:?}");
}

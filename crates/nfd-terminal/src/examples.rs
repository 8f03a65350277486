//! Checks the examples in a tool's help, for that tool's tests.

use clap::{Command, CommandFactory};

/// Each example that the tool would refuse, and each command that has none.
pub fn faulty_examples<Flags: CommandFactory>() -> Vec<String> {
    let mut faults = Vec::new();
    let mut commands: Vec<Command> = vec![Flags::command()];
    while let Some(command) = commands.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        if examples.is_empty() && !command.has_subcommands() {
            faults.push(format!("{command} has no example"));
        }
        for example in examples {
            let words = example.strip_prefix("kubectl ").unwrap_or(example).split(' ');
            if let Err(error) = Flags::command().try_get_matches_from(words) {
                faults.push(format!("{example}: {error}"));
            }
        }
        commands.extend(command.get_subcommands().cloned());
    }
    faults
}

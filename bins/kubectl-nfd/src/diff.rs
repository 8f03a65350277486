//! `diff`: what applying or deleting rules would change across the cluster.

use std::path::PathBuf;
use std::sync::Arc;

use nfd_inspect::{Action, ChangeGroup, Diff, MasterChoice, Step};
use nfd_terminal::{Format, Outcome, count, heading, table};

use crate::cluster::ClusterArgs;
use crate::input::RuleArgs;
use crate::phrases::{lines, loss_lines, paragraphs, release_lines, some_of, spell};
use crate::{Error, findings};

/// A value that differs on every node must not push the other changes out of view.
const VALUES_SHOWN: usize = 10;
const PROBLEMS_SHOWN: usize = 20;

/// The flags of `diff`.
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with NodeFeatureRules to apply, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename")]
    #[arg(value_name = "PATH", num_args = 1.., required_unless_present = "delete")]
    rule_paths: Vec<PathBuf>,
    /// NodeFeatureRules to delete
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    delete: Vec<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    master: MasterChoice,
}

/// Runs the command. Any difference is a finding.
pub fn run(
    Args { rule_paths, delete, cluster, master }: Args,
    format: Format,
) -> Result<Outcome, Error> {
    let mut apply = Vec::new();
    if !rule_paths.is_empty() {
        let rules = RuleArgs { rule_paths }.load()?;
        // A preview of a part of the rules would pass for one of the whole.
        if findings::errors(&rules.findings).next().is_some() {
            return Err(Error::RulesLeftOut);
        }
        apply = rules.sets;
    }
    let diff = cluster.read(&master, async |reader| reader.fleet().await)?.diff(apply, &delete)?;
    nfd_terminal::report(format, &diff, || describe(&diff))?;
    Ok(Outcome::finding_if(!diff.is_empty()))
}

fn describe(diff: &Diff) -> String {
    let nodes = count(diff.node_count, "node");
    paragraphs([
        lines([format!("Master config: {}", diff.master)].into_iter().chain(objects(diff))),
        heading(&format!("{} of {nodes} would change", diff.changed_node_count))
            + &changes(&diff.changes),
        titled("Not written", changes(&diff.withheld)),
        titled("Warnings", lines(warnings(diff))),
    ])
}

fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { heading(title) + &body }
}

fn objects(diff: &Diff) -> Vec<String> {
    let described = diff.objects.iter().flat_map(|object| {
        let action = match object.action {
            Action::Created => "created",
            Action::Configured => "configured",
            Action::Unchanged => "unchanged",
            Action::Deleted => "deleted",
        };
        let rules = (object.rules.iter()).map(|rule| {
            format!("  rule {:?} matches {}", rule.name, count(rule.node_count, "node"))
        });
        [format!("NodeFeatureRule {} would be {action}", object.name)].into_iter().chain(rules)
    });
    described.collect()
}

fn changes(groups: &[ChangeGroup]) -> String {
    let mut rows = Vec::new();
    for same_name in
        groups.chunk_by(|a, b| (a.step.kind, &a.step.name) == (b.step.kind, &b.step.name))
    {
        let mut by_size: Vec<&ChangeGroup> = same_name.iter().collect();
        by_size.sort_by_key(|group| std::cmp::Reverse(group.nodes.len()));
        let (shown, rest) = by_size.split_at(by_size.len().min(VALUES_SHOWN));
        for group in shown {
            let why = group.step.withheld.map(|why| format!("({why})")).unwrap_or_default();
            rows.push([change(&group.step), nodes(&group.nodes), why]);
        }
        if !rest.is_empty() {
            let nodes = count(rest.iter().map(|group| group.nodes.len()).sum(), "node");
            rows.push([format!("  and {}", count(rest.len(), "more value")), nodes, String::new()]);
        }
    }
    table(&[], rows)
}

fn change(Step { kind, name, before, after, takes_over, .. }: &Step) -> String {
    let item = |value| format!("{kind} {}", spell(*kind, name, value));
    match (before, after) {
        (before, None) => format!("- {}", item(before.as_deref().unwrap_or_default())),
        (None, Some(after)) => format!("{} {}", if *takes_over { '~' } else { '+' }, item(after)),
        (Some(before), Some(after)) => format!("~ {} (was {before:?})", item(after)),
    }
}

fn nodes(names: &[Arc<str>]) -> String {
    format!("{}: {}", count(names.len(), "node"), some_of(names))
}

/// One line per name among the groups that pass the test.
fn call_out<'a>(
    groups: impl Iterator<Item = &'a ChangeGroup>,
    say: impl Fn(String, String) -> String,
) -> Vec<String> {
    let mut by_name = std::collections::BTreeMap::<_, usize>::new();
    for ChangeGroup { step, nodes, .. } in groups {
        *by_name.entry((step.kind, &step.name)).or_default() += nodes.len();
    }
    let said = by_name.into_iter();
    said.map(|((kind, name), nodes)| say(format!("{kind} {name}"), count(nodes, "node"))).collect()
}

fn warnings(diff: &Diff) -> Vec<String> {
    let all = || diff.changes.iter().chain(&diff.withheld);
    let mut said = call_out(diff.changes.iter().filter(|group| group.evicts), |item, nodes| {
        format!("EVICTION: {item} evicts all pods that do not tolerate it from {nodes}.")
    });
    said.extend(diff.held_evictions.iter().flat_map(release_lines));
    said.extend(diff.held_losses.iter().flat_map(loss_lines));
    said.extend(call_out(all().filter(|group| group.blocks_worker), |item, nodes| {
        format!(
            "The worker's pods do not tolerate {item}; features would go stale on up to {nodes}, \
             and without a worker the taint can then never clear."
        )
    }));
    said.extend(call_out(all().filter(|group| group.step.takes_over), |item, nodes| {
        format!("Someone else set {item} on {nodes}; NFD would take it over.")
    }));
    let problems = diff.problems.iter().take(PROBLEMS_SHOWN);
    said.extend(
        problems.map(|one| format!("{}: {} ({})", one.origin, one.message, nodes(&one.nodes))),
    );
    if let Some(more @ 1..) = diff.problems.len().checked_sub(PROBLEMS_SHOWN) {
        said.push(format!("-o json lists {more} more of these."));
    }
    for (names, what) in [
        (&diff.unsettled_nodes, "Left out above is what the present rules have yet to change on"),
        (&diff.nodes_missing_features, "The master may still use features that are gone, on"),
    ] {
        said.extend((!names.is_empty()).then(|| format!("{what} {}.", nodes(names))));
    }
    if !diff.ignored.is_empty() {
        said.push(format!("Ignored: {}.", some_of(&diff.ignored)));
    }
    said
}

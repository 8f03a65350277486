//! `diff`: what applying or deleting rules would change across the cluster.

use std::path::PathBuf;

use nfd_inspect::{
    Action, ChangeGroup, Diff, GroupChange, Hit, MasterChoice, ProblemKind, Step, Survey,
};
use nfd_terminal::{Format, Outcome, count, heading, table};
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::input::RuleArgs;
use crate::phrases::{gaps, lines, loss_lines, nodes, paragraphs, release_lines, some_of, spell};
use crate::{Error, findings, hits};

/// A value that differs on every node must not push the other changes out of view.
const VALUES_SHOWN: usize = 10;
const PROBLEMS_SHOWN: usize = 20;

/// The flags of `diff`.
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders with NodeFeatureRules and NodeFeatureGroups to apply, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename")]
    #[arg(value_name = "PATH", num_args = 1.., required_unless_present = "delete")]
    rule_paths: Vec<PathBuf>,
    /// NodeFeatureRules to delete, and NodeFeatureGroups as NAMESPACE/NAME
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    delete: Vec<String>,
    /// What gives exit code 1
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',', default_value = "change")]
    fail_on: Vec<FailOn>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    master: MasterChoice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// Anything would differ
    Change,
    /// A node would lose an output, or a group a member
    Removal,
    /// A node would get a NoExecute taint
    Eviction,
    /// A rule would newly fail, or an output be rejected
    Failure,
}

#[derive(Serialize)]
struct Printed {
    #[serde(flatten)]
    diff: Diff,
    groups: Vec<GroupChange>,
    workloads: Survey<Hit>,
}

impl FailOn {
    /// A change that a guard would hold counts: the hold ends, and the pipeline is the place to stop.
    fn is_met(self, Printed { diff, groups, .. }: &Printed) -> bool {
        let mut changes = diff.eventual_changes();
        let leaves = groups.iter().any(|one| !one.leaving.is_empty());
        let fails = groups.iter().any(|one| !one.failures.is_empty());
        let joins = groups.iter().any(|one| !one.joining.is_empty());
        match self {
            Self::Change => !diff.is_empty() || leaves || fails || joins,
            Self::Removal => leaves || changes.any(|one| one.step.after.is_none()),
            Self::Eviction => changes.any(|one| one.evicts),
            Self::Failure => {
                fails || diff.problems.iter().any(|one| one.kind != ProblemKind::Overridden)
            }
        }
    }
}

/// Runs the command.
pub fn run(
    Args { rule_paths, delete, fail_on, cluster, master }: Args,
    format: Format,
) -> Result<Outcome, Error> {
    let (mut apply, mut apply_groups) = (Vec::new(), Vec::new());
    if !rule_paths.is_empty() {
        let rules = RuleArgs { rule_paths }.load()?;
        // A preview of a part of the rules would pass for one of the whole.
        if findings::errors(&rules.findings).next().is_some() {
            return Err(Error::RulesLeftOut);
        }
        apply = rules.sets;
        apply_groups.extend(rules.groups.into_iter().map(|one| (one.namespace, one.rules)));
    }
    let (delete_groups, delete): (Vec<_>, _) = delete.into_iter().partition(|it| it.contains('/'));
    let (printed, warnings) = cluster.run(&master, async |reader| {
        let fleet = reader.fleet().await?;
        let diff = fleet.diff(apply, &delete)?;
        let groups = reader.diff_groups(&fleet, apply_groups, &delete_groups).await?;
        let workloads = reader.impact(&fleet, &diff).await;
        Ok((Printed { diff, groups, workloads }, fleet.warnings().to_vec()))
    })?;
    warnings.iter().for_each(nfd_terminal::warn);
    if !printed.groups.is_empty() && printed.diff.master.lists_groups == Some(false) {
        nfd_terminal::warn(
            "the master's feature gate NodeFeatureGroupAPI is off, so it lists no members",
        );
    }
    nfd_terminal::report(format, &printed, || describe(&printed))?;
    Ok(Outcome::finding_if(fail_on.iter().any(|one| one.is_met(&printed))))
}

fn describe(Printed { diff, groups, workloads }: &Printed) -> String {
    let nodes = count(diff.node_count, "node");
    let objects = objects(diff).into_iter().chain(groups.iter().flat_map(group));
    paragraphs([
        lines([format!("Master config: {}", diff.master)].into_iter().chain(objects)),
        heading(&format!("{} of {nodes} would change", diff.changed_node_count))
            + &changes(&diff.changes),
        titled("Not written", changes(&diff.withheld)),
        titled("Workloads that are hit", hits::describe(&workloads.found)),
        titled("Warnings", lines(warnings(diff).into_iter().chain(gaps(workloads)))),
    ])
}

fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { heading(title) + &body }
}

fn objects(diff: &Diff) -> Vec<String> {
    let described = diff.objects.iter().flat_map(|object| {
        let action = action(object.action);
        let rules = (object.rules.iter()).map(|rule| {
            format!("  rule {:?} matches {}", rule.name, count(rule.node_count, "node"))
        });
        [format!("NodeFeatureRule {} would be {action}", object.name)].into_iter().chain(rules)
    });
    described.collect()
}

fn group(one: &GroupChange) -> Vec<String> {
    let (action, members) = (action(one.action), count(one.node_count, "member"));
    let moves = [('+', &one.joining), ('-', &one.leaving)].into_iter();
    let moves = moves.filter(|(_, names)| !names.is_empty());
    let failures =
        one.failures.iter().map(|(cause, names)| format!("  {cause} ({})", nodes(names)));
    let moves = moves.map(|(sign, names)| format!("  {sign} {}", nodes(names)));
    let head = format!("NodeFeatureGroup {} would be {action}, with {members}", one.name);
    [head].into_iter().chain(moves).chain(failures).collect()
}

fn action(action: Action) -> &'static str {
    match action {
        Action::Created => "created",
        Action::Configured => "configured",
        Action::Unchanged => "unchanged",
        Action::Deleted => "deleted",
    }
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
        if !names.is_empty() {
            said.push(format!("{what} {}.", nodes(names)));
        }
    }
    if !diff.ignored.is_empty() {
        said.push(format!("Ignored: {}.", some_of(&diff.ignored)));
    }
    said
}

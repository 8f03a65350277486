//! Which parts of a template run only for some values.

use crate::ast::{Node, NodeKind, Operand, Pipeline, Term};

/// Whether any of these nodes, or anything in them, chooses what runs.
pub(crate) fn any_in(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match &node.kind {
        NodeKind::Text(_) => false,
        NodeKind::Action(pipeline) => short_circuits(pipeline),
        NodeKind::Range { each, otherwise } => {
            !is_plain(&each.head) || !otherwise.is_empty() || any_in(&each.body)
        }
        _ => true,
    })
}

/// Whether a choice may keep a render from reaching this byte of the source.
pub(crate) fn any_around(nodes: &[Node], position: usize) -> bool {
    let started = nodes.partition_point(|node| node.at <= position);
    let Some((node, earlier)) = nodes[..started].split_last() else { return true };
    let is_in = |block: &[Node]| block.first().is_some_and(|first| first.at <= position);
    jumps(earlier)
        || match &node.kind {
            NodeKind::Action(pipeline) => short_circuits(pipeline),
            NodeKind::Range { otherwise, .. } if is_in(otherwise) => true,
            NodeKind::Range { each, .. } if is_in(&each.body) => {
                !is_plain(&each.head) || any_around(&each.body, position)
            }
            NodeKind::Range { each, .. } => short_circuits(&each.head),
            NodeKind::Choice { branches, otherwise, .. } => match &branches[..] {
                [first, rest @ ..] => {
                    let mut later_heads = rest.iter().flat_map(|one| one.head.commands.first());
                    short_circuits(&first.head)
                        || is_in(&first.body)
                        || is_in(otherwise)
                        || later_heads.any(|command| command.head.at <= position)
                }
                [] => true,
            },
            NodeKind::Text(_) => false,
            _ => true,
        }
}

/// Whether a `break` or `continue` in these nodes can skip what follows them.
fn jumps(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match &node.kind {
        NodeKind::Break | NodeKind::Continue => true,
        NodeKind::Choice { branches, otherwise, .. } => {
            jumps(otherwise) || branches.iter().any(|branch| jumps(&branch.body))
        }
        NodeKind::Range { otherwise, .. } => jumps(otherwise),
        _ => false,
    })
}

/// Whether a loop is over a list of elements or a constant, and not over something computed.
fn is_plain(pipeline: &Pipeline) -> bool {
    let [command] = &pipeline.commands[..] else { return false };
    match command.head.term {
        Term::Constant(_) => true,
        Term::Dot | Term::Variable(_) => command.head.fields.len() == 2,
        _ => false,
    }
}

fn short_circuits(pipeline: &Pipeline) -> bool {
    let does = |operand: &Operand| match &operand.term {
        Term::Function(name, _) => matches!(*name, "and" | "or"),
        Term::Group(inner) => short_circuits(inner),
        _ => false,
    };
    pipeline
        .commands
        .iter()
        .any(|command| does(&command.head) || command.arguments.iter().any(does))
}

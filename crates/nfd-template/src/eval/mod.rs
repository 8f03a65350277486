//! Runs the blocks of a template.

mod pipeline;

use std::mem;

use crate::{
    ast::{Branch, Node, NodeKind, Pipeline, Program, Variable},
    context::{Buffer, Context},
    error::{Result, fault},
    format,
    limits::{self, Limit},
    text,
    value::Value,
};

pub(crate) fn render<'a>(
    program: &'a Program,
    cx: &Context<'a>,
    data: Value<'a>,
) -> Result<Buffer> {
    let output = Buffer::default();
    let mut evaluator = Evaluator {
        program,
        cx,
        output,
        variables: Vec::new(),
        frame: 0,
        arguments: Vec::new(),
        depth: 0,
    };
    evaluator.template(b"", data)?;
    Ok(evaluator.output)
}

struct Evaluator<'c, 'a> {
    program: &'a Program,
    cx: &'c Context<'a>,
    output: Buffer,
    variables: Vec<(Variable, Value<'a>)>,
    /// Where the variables of the running template start.
    frame: usize,
    /// The arguments of the calls in progress.
    arguments: Vec<Value<'a>>,
    depth: usize,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Evaluator<'_, 'a> {
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::CALL_DEPTH { Err(Limit::CallDepth.into()) } else { Ok(()) }
    }

    fn template(&mut self, name: &[u8], dot: Value<'a>) -> Result<()> {
        self.cx.scan(name.len())?;
        let body = self.program.templates.get(name);
        let body = body
            .ok_or_else(|| fault!("template {:?} is not defined", text::lossy(name)).of_form())?;
        let caller = mem::replace(&mut self.frame, self.variables.len());
        self.variables.push((Variable::ROOT, dot));
        self.block(body, dot)?;
        self.variables.truncate(mem::replace(&mut self.frame, caller));
        Ok(())
    }

    fn block(&mut self, nodes: &'a [Node], dot: Value<'a>) -> Result<Flow> {
        self.descend()?;
        let outer = self.variables.len();
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self.node(&node.kind, dot).map_err(|fault| fault.at(node.at))?;
            if flow != Flow::Next {
                break;
            }
        }
        self.variables.truncate(outer);
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a NodeKind, dot: Value<'a>) -> Result<Flow> {
        self.cx.step(1)?;
        let outer = self.variables.len();
        let flow = match node {
            NodeKind::Text(text) => return self.output.push(&**text).map(|()| Flow::Next),
            NodeKind::Action(pipeline) => return self.action(pipeline, dot).map(|()| Flow::Next),
            NodeKind::Include { name, argument } => {
                let dot = argument
                    .as_ref()
                    .map_or(Ok(Value::Nil), |argument| self.pipeline(argument, dot))?;
                return self.template(name, dot).map(|()| Flow::Next);
            }
            NodeKind::Choice { sets_dot, branches, otherwise } => {
                self.choice(*sets_dot, branches, otherwise, dot)
            }
            NodeKind::Range { each, otherwise } => self.range(each, otherwise, dot),
            NodeKind::Break => Ok(Flow::Break),
            NodeKind::Continue => Ok(Flow::Continue),
        };
        self.variables.truncate(outer);
        flow
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: Value<'a>) -> Result<()> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.targets.is_empty() => Ok(()),
            value => format::write(self.cx, &mut self.output, format::printable(value)),
        }
    }

    fn choice(
        &mut self,
        sets_dot: bool,
        branches: &'a [Branch],
        otherwise: &'a [Node],
        dot: Value<'a>,
    ) -> Result<Flow> {
        for Branch { head, body } in branches {
            let value = self.pipeline(head, dot)?;
            if value.is_true() {
                return self.block(body, if sets_dot { value } else { dot });
            }
        }
        self.block(otherwise, dot)
    }

    fn range(
        &mut self,
        Branch { head, body }: &'a Branch,
        otherwise: &'a [Node],
        dot: Value<'a>,
    ) -> Result<Flow> {
        let over = self.pipeline(head, dot)?;
        let mut is_empty = true;
        for (key, item) in self.items(over, head.targets.len())? {
            self.cx.step(1)?;
            is_empty = false;
            for (target, value) in head.targets.iter().rev().zip([item, key]).rev() {
                *self.variable(*target)? = value;
            }
            if self.block(body, item)? == Flow::Break {
                break;
            }
        }
        // In Go a `break` in the `else` part ends this loop, while a `continue` reaches the outer one.
        Ok(if is_empty && self.block(otherwise, dot)? == Flow::Continue {
            Flow::Continue
        } else {
            Flow::Next
        })
    }

    fn items(
        &self,
        over: Value<'a>,
        targets: usize,
    ) -> Result<Box<dyn Iterator<Item = (Value<'a>, Value<'a>)> + 'a>> {
        Ok(match over {
            Value::Nil => Box::new(std::iter::empty()),
            Value::Int(..) if targets > 1 => {
                return Err(fault!("a range over an integer takes one variable"));
            }
            Value::Int(count, ty) => {
                Box::new((0..count).map(move |n| (Value::Nil, Value::Int(n, ty))))
            }
            Value::List(list) => Box::new((0..).map(Value::int).zip(list.iter())),
            Value::Map(map) => {
                // A copy, since the body may change the map.
                self.cx.scan(map.len() * size_of::<[Value; 2]>())?;
                let entries: Vec<_> =
                    map.iter().map(|(key, value)| (Value::Str(key), value)).collect();
                Box::new(entries.into_iter())
            }
            _ => return Err(fault!("cannot range over a {}", over.type_name()).of_form()),
        })
    }

    fn variable(&mut self, name: Variable) -> Result<&mut Value<'a>> {
        let visible = &mut self.variables[self.frame..];
        self.cx.scan(visible.len())?;
        let found = visible.iter_mut().rfind(|(known, _)| *known == name);
        found
            .map(|(_, value)| value)
            .ok_or_else(|| fault!("undefined variable; declare it with :="))
    }
}

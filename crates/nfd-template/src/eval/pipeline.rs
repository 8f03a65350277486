//! Evaluates pipelines: operands, fields and calls.

use super::Evaluator;
use crate::{
    ast::{Constant, Operand, Pipeline, Term},
    collections::MapType,
    error::{Result, fault},
    functions::{self, Body, Function, Param},
    value::Value,
};

/// What a command is called with.
#[derive(Clone, Copy, Default)]
struct Input<'a> {
    written: &'a [Operand],
    piped: Option<Value<'a>>,
}

impl Input<'_> {
    fn len(self) -> usize {
        self.written.len() + self.piped.iter().len()
    }
}

impl<'a> Evaluator<'_, 'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: Value<'a>) -> Result<Value<'a>> {
        let mut piped = None;
        for command in &pipeline.commands {
            if let Term::Constant(Constant::Nil) = command.head.term {
                return Err(fault!("nil is not a command").of_form().at(command.head.at));
            }
            piped = Some(self.operand(
                &command.head,
                Input { written: &command.arguments, piped },
                dot,
            )?);
        }
        let value = piped.unwrap_or(Value::Nil);
        for target in &pipeline.targets {
            if pipeline.assigns {
                *self.variable(*target)? = value;
            } else {
                self.variables.push((*target, value));
            }
        }
        Ok(value)
    }

    fn operand(
        &mut self,
        operand: &'a Operand,
        input: Input<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        // The input goes to the last link of the chain.
        let input_of = |link| if link == operand.fields.len() { input } else { Input::default() };
        let mut value = self.term(&operand.term, input_of(0), dot);
        for (link, name) in (1..).zip(&operand.fields) {
            value = value.and_then(|receiver| self.field(receiver, name, input_of(link), dot));
        }
        value.map_err(|fault| fault.at(operand.at))
    }

    fn term(&mut self, term: &'a Term, input: Input<'a>, dot: Value<'a>) -> Result<Value<'a>> {
        self.cx.step(1)?;
        match term {
            Term::Function(name, function) => self.call(name, function, None, input, dot),
            _ if input.len() > 0 => Err(fault!("only a function takes arguments").of_form()),
            Term::Dot => Ok(dot),
            Term::Variable(variable) => self.variable(*variable).copied(),
            Term::Constant(constant) => constant_value(constant, Param::Any),
            Term::Group(pipeline) => {
                self.descend()?;
                let value = self.pipeline(pipeline, dot)?;
                self.depth -= 1;
                Ok(value)
            }
        }
    }

    fn field(
        &mut self,
        receiver: Value<'a>,
        name: &str,
        input: Input<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        self.cx.scan(name.len())?;
        match receiver {
            Value::Map(_) if input.len() > 0 => {
                Err(fault!(".{name} is a key and takes no arguments").of_form())
            }
            Value::Map(map) => map.get(name.as_bytes()).ok_or_else(|| {
                let keys: Vec<_> =
                    map.iter().take(12).map(|(key, _)| Value::Str(key).text()).collect();
                let more = if map.len() > keys.len() { " …" } else { "" };
                fault!("map has no entry for key {name:?}; it has [{}{more}]", keys.join(" "))
                    .of_form_if(matches!(
                        map.ty,
                        MapType::Root | MapType::Domain | MapType::Element
                    ))
            }),
            _ => {
                let method = functions::method(receiver, name)
                    .map_err(|fault| fault.of_form_if(!matches!(receiver, Value::Nil)))?;
                self.call(name, method, Some(receiver), input, dot)
            }
        }
    }

    fn call(
        &mut self,
        name: &str,
        function: &Function,
        receiver: Option<Value<'a>>,
        input: Input<'a>,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        function.check_count(input.len()).map_err(|fault| fault.within(name).of_form())?;
        let start = self.arguments.len();
        self.arguments.extend(receiver);
        for index in 0..input.len() {
            let param = function.param(index);
            let value = match input.written.get(index) {
                Some(Operand { term: Term::Constant(constant), .. }) => {
                    constant_value(constant, param)?
                }
                Some(operand) => self.operand(operand, Input::default(), dot)?,
                None => input.piped.unwrap_or(Value::Nil),
            };
            param
                .check(index, value)
                .map_err(|fault| fault.within(name).of_form_if(!matches!(value, Value::Nil)))?;
            self.cx.step(1)?;
            self.arguments.push(value);
            if matches!(function.body, Body::FirstThatIs(truth) if value.is_true() == truth) {
                break;
            }
        }
        let result = function.apply(self.cx, &self.arguments[start..]);
        self.arguments.truncate(start);
        result.map_err(|fault| fault.within(name))
    }
}

/// Constants have no type of their own: a number becomes what its parameter asks for, if it can.
fn constant_value(constant: &Constant, param: Param) -> Result<Value<'_>> {
    Ok(match (constant, param.int_type()) {
        (Constant::Nil, _) => Value::Nil,
        (Constant::Bool(truth), _) => Value::Bool(*truth),
        (Constant::Str(bytes), _) => Value::Str(bytes),
        (Constant::Int(number), _) if param == Param::Float => Value::Float(*number as f64),
        (Constant::Int(number), ty) => {
            let number = i64::try_from(*number).map_err(|_| fault!("{number} overflows int"))?;
            ty.map_or(Value::int(number), |ty| Value::Int(number, ty))
        }
        (Constant::Float(number), Some(ty)) if *number as i64 as f64 == *number => {
            Value::Int(*number as i64, ty)
        }
        (Constant::Float(number), _) => Value::Float(*number),
        (Constant::Complex(real, imaginary), _) => Value::Complex(*real, *imaginary),
    })
}

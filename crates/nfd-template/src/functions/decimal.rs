//! Floating-point arithmetic, which Sprig does in exact decimals so that 1.1 + 2.2 is 3.3.

use num_bigint::BigInt;

use super::{Function, Param::Any, function, math::to_float, variadic};
use crate::{
    context::Context,
    error::{Fault, Result, fault},
    number::decimal_digits,
    value::Value,
};

const QUOTIENT_PLACES: i64 = 16;

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["addf"], &[], Any, |cx, a| fold(cx, Value::int(0), a, Decimal::add)),
    function(&["add1f"], &[Any], |cx, a| fold(cx, Value::int(1), a, Decimal::add)),
    variadic(&["subf"], &[Any], Any, |cx, a| {
        fold(cx, a[0], &a[1..], |x, y| x.add(Decimal { units: -y.units, ..y }))
    }),
    variadic(&["mulf"], &[Any], Any, |cx, a| fold(cx, a[0], &a[1..], Decimal::multiply)),
    variadic(&["divf"], &[Any], Any, |cx, a| fold(cx, a[0], &a[1..], Decimal::divide)),
];

fn fold<'a>(
    cx: &Context<'a>,
    first: Value<'a>,
    rest: &[Value<'a>],
    combine: fn(Decimal, Decimal) -> Result<Decimal>,
) -> Result<Value<'a>> {
    let mut result = Decimal::new(first)?;
    for value in rest {
        result = combine(result, Decimal::new(*value)?)?;
        cx.step(20 + (result.units.bits() + result.exponent.unsigned_abs()) as usize / 8)?;
    }
    format!("{}e{}", result.units, result.exponent).parse().map(Value::Float).map_err(Fault::new)
}

/// `units` × 10 to the power of `exponent`.
struct Decimal {
    units: BigInt,
    exponent: i64,
}

impl Decimal {
    fn new(value: Value<'_>) -> Result<Self> {
        let number = to_float(value);
        let (digits, exponent) = decimal_digits(number, None);
        let units: i64 = digits.parse().map_err(|_| fault!("{number} is not a finite number"))?;
        let units = BigInt::from(if number < 0.0 { -units } else { units });
        Ok(Self { units, exponent: i64::from(exponent) + 1 - digits.len() as i64 })
    }

    /// The units at an exponent no larger than this number's.
    fn units_at(self, exponent: i64) -> BigInt {
        self.units * BigInt::from(10).pow((self.exponent - exponent) as u32)
    }

    fn add(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { units: self.units_at(exponent) + other.units_at(exponent), exponent })
    }

    fn multiply(self, other: Self) -> Result<Self> {
        Ok(Self { units: self.units * other.units, exponent: self.exponent + other.exponent })
    }

    /// Rounds halves away from zero.
    fn divide(mut self, other: Self) -> Result<Self> {
        self.exponent += QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let doubled = (self.units_at(exponent) * 2u8).checked_div(&other.units_at(exponent));
        let doubled = doubled.ok_or_else(|| fault!("division by zero"))?;
        Ok(Self { units: &doubled - &doubled / 2u8, exponent: -QUOTIENT_PLACES })
    }
}

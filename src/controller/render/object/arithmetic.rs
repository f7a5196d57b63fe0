//! Python's arithmetic operators.

use super::{Object, Shape};
use crate::render::error::{Error, Result, fail};
use crate::render::limits::{self, costs};
use crate::render::methods;
use crate::render::syntax::tree::Operator;

impl Object {
    pub fn negate(&self) -> Result<Self> {
        match self.as_int() {
            Some(number) => Self::checked(number.checked_neg()),
            None => Ok(Self::Float(-self.number()?)),
        }
    }

    /// The result of a checked operation on integers.
    pub fn checked(number: Option<i128>) -> Result<Self> {
        number
            .map(Self::Int)
            .ok_or_else(|| Error::new("the number does not fit in 128 bits"))
    }

    /// Python's `int()` of a float.
    pub fn truncated(number: f64) -> Result<Self> {
        Self::checked((number.abs() < i128::MAX as f64).then_some(number as i128))
    }

    pub fn apply(&self, operator: Operator, other: &Self) -> Result<Self> {
        if let (Self::Str(pattern), Operator::Remainder) = (self, operator) {
            return methods::percent_format(pattern, other).map(Self::from);
        }
        let (left, right) = (self.defined()?, other.defined()?);
        if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
            return integers(a, operator, b);
        }
        if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
            return floats(a, operator, b).map(Self::Float);
        }
        match (left, operator, right) {
            (Self::Str(a), Operator::Add, Self::Str(b)) => Self::joined(a, b),
            (Self::Bytes(a), Operator::Add, Self::Bytes(b)) => {
                limits::reserve_text(a.len() + b.len())?;
                Ok(Self::Bytes([&**a, &**b].concat().into()))
            }
            (Self::Sequence(a), Operator::Add, Self::Sequence(b))
                if a.shape == b.shape && matches!(a.shape, Shape::List | Shape::Tuple) =>
            {
                limits::check_members(left.len()? + right.len()?)?;
                Ok(a.shape.of(a.to_vec().into_iter().chain(b.to_vec())))
            }
            (_, Operator::Subtract, _) if left.is_set_like() && right.is_iterable() => {
                Self::set(methods::sift(left, right, false)?)
            }
            (Self::Str(_) | Self::Sequence(_), Operator::Multiply, _) => {
                left.repeat(right.integer()?)
            }
            (_, Operator::Multiply, Self::Str(_) | Self::Sequence(_)) => {
                right.repeat(left.integer()?)
            }
            _ => Err(mismatch(left, operator, right)),
        }
    }

    pub fn joined(first: &str, second: &str) -> Result<Self> {
        limits::reserve_text(first.len() + second.len())?;
        Ok([first, second].concat().into())
    }

    fn repeat(&self, times: i128) -> Result<Self> {
        let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
        match self {
            Self::Str(text) => {
                limits::reserve_text(text.len().saturating_mul(times))?;
                Ok(text.repeat(times).into())
            }
            Self::Sequence(items) if matches!(items.shape, Shape::List | Shape::Tuple) => {
                let length = items.len().saturating_mul(times);
                limits::spend(length)?;
                costs::list(length, costs::MEMBER)?;
                Ok(items
                    .shape
                    .of(items.to_vec().into_iter().cycle().take(length)))
            }
            other => fail!("{} cannot be repeated", other.kind()),
        }
    }
}

fn mismatch(left: &Object, operator: Operator, right: &Object) -> Error {
    let symbol = match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::FloorDivide => "//",
        Operator::Remainder => "%",
        Operator::Power => "**",
    };
    let joins_text = operator == Operator::Add && left.as_str().or(right.as_str()).is_some();
    Error::new(format!(
        "`{symbol}` cannot combine {} with {}",
        left.kind(),
        right.kind()
    ))
    .hint(joins_text.then(|| "`~` joins any two values as text".into()))
}

fn integers(a: i128, operator: Operator, b: i128) -> Result<Object> {
    // Rust's division rounds towards zero, and Python's downwards.
    let rounded_up = || {
        a.checked_rem(b)
            .is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0))
    };
    Object::checked(match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide if b != 0 => a.checked_div(b).map(|q| q - i128::from(rounded_up())),
        Operator::Remainder if b != 0 => a
            .checked_rem(b)
            .map(|r| if rounded_up() { r + b } else { r }),
        Operator::Power if b >= 0 => u32::try_from(b).ok().and_then(|b| a.checked_pow(b)),
        _ => return floats(a as f64, operator, b as f64).map(Object::Float),
    })
}

fn floats(a: f64, operator: Operator, b: f64) -> Result<f64> {
    let remainder = || match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Power if a == 0.0 && b < 0.0 => fail!("division by zero"),
        Operator::Power => a.powf(b),
        _ if b == 0.0 => fail!("division by zero"),
        Operator::Divide => a / b,
        Operator::FloorDivide => ((a - remainder()) / b).round(),
        Operator::Remainder => remainder(),
    })
}

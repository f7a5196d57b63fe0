//! Evaluates expressions.

use super::Context;
use crate::render::error::Result;
use crate::render::object::{Args, Dict, Object, Shape, Undefined};
use crate::render::syntax::Name;
use crate::render::syntax::tree::{Applied, Argument, Constant, Expr, ExprKind, Owner};
use crate::render::{filters, limits, methods};

impl Context {
    pub fn evaluate(&self, expr: &Expr) -> Result<Object> {
        self.value_of(&expr.kind)
            .map_err(|error| error.at(expr.line))
    }

    pub fn holds(&self, condition: &Expr) -> Result<bool> {
        self.evaluate(condition)?
            .is_true()
            .map_err(|error| error.at(condition.line))
    }

    fn value_of(&self, expr: &ExprKind) -> Result<Object> {
        let each = |items: &[Expr]| -> Result<Vec<Object>> {
            limits::spend(items.len())?;
            items.iter().map(|item| self.evaluate(item)).collect()
        };
        // Most expressions cannot recurse. Counting the others bounds the use of the stack.
        let _level = match expr {
            ExprKind::Constant(_) | ExprKind::Variable(_) => None,
            _ => Some(limits::descend()?),
        };
        match expr {
            ExprKind::Constant(constant) => Ok(constant.into()),
            ExprKind::Variable(name) => Ok(self.variable(name)),
            ExprKind::List(items) => Ok(Shape::List.of(each(items)?)),
            ExprKind::Tuple(items) => Ok(Shape::Tuple.of(each(items)?)),
            ExprKind::Dict(entries) => {
                let dict = Dict::default();
                for (key, value) in entries {
                    dict.insert(self.evaluate(key)?, self.evaluate(value)?)?;
                }
                Ok(dict.into())
            }
            ExprKind::Attribute(owner, name) => {
                self.attribute(owner, &self.evaluate(&owner.value)?, name)
            }
            ExprKind::Item(owner, key) => {
                let (value, key) = (self.evaluate(&owner.value)?, self.evaluate(key)?);
                let item = value.item(&key)?;
                let item = item.unwrap_or_else(|| self.missing(owner, &value, &key));
                if value.as_str().is_some() {
                    self.trace(&[value], &item);
                }
                Ok(item)
            }
            ExprKind::Slice(whole, [start, stop, step]) => {
                let bound = |bound: &Option<Expr>| {
                    bound
                        .as_ref()
                        .map_or(Ok(Object::None), |b| self.evaluate(b))
                };
                let whole = self.evaluate(whole)?;
                let part = whole.slice(&[bound(start)?, bound(stop)?, bound(step)?])?;
                self.trace(&[whole], &part);
                part.counted()
            }
            ExprKind::Not(value) => Ok((!self.holds(value)?).into()),
            ExprKind::Negate(value) => self.evaluate(value)?.negate(),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let left = self.evaluate(left)?;
                let is_settled = left.is_true()? == matches!(expr, ExprKind::Or(..));
                if is_settled {
                    Ok(left)
                } else {
                    self.evaluate(right)
                }
            }
            ExprKind::Concat(left, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                let joined = Object::joined(&left.text()?, &right.text()?)?;
                self.trace(&[left, right], &joined);
                joined.counted()
            }
            ExprKind::Arithmetic(left, operator, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                let result = left.apply(*operator, &right)?;
                self.trace(&[left, right], &result);
                result.counted()
            }
            ExprKind::Compare(first, links) => {
                let mut left = self.evaluate(first)?;
                for (comparison, right) in links {
                    let right = self.evaluate(right)?;
                    if !left.compare(*comparison, &right)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                Ok(true.into())
            }
            ExprKind::Choice {
                condition,
                then,
                otherwise,
            } => match (self.holds(condition)?, otherwise) {
                (true, _) => self.evaluate(then),
                (false, Some(otherwise)) => self.evaluate(otherwise),
                (false, None) => {
                    Ok(Undefined::because("an inline `if` is false and has no `else`").lenient())
                }
            },
            ExprKind::Filter(input, filter) => self.filter(self.evaluate(input)?, filter),
            ExprKind::Test(input, test) => {
                let input = self.evaluate(input)?;
                filters::test(&test.name, &input, self.arguments(&test.arguments)?)
                    .map(Object::from)
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments)?.counted(),
        }
    }

    /// Follows a host's text through an operator.
    pub fn trace(&self, operands: &[Object], result: &Object) {
        let host_text = self.environment().session.host_text();
        host_text.trace("", operands, result);
    }

    pub fn variable(&self, name: &Name) -> Object {
        let found = self.scope.get(name).or_else(|| self.global(name));
        found.unwrap_or_else(|| self.as_configured(Undefined::variable(name)))
    }

    fn attribute(&self, owner: &Owner, value: &Object, name: &Name) -> Result<Object> {
        let missing = || self.missing(owner, value, &name.clone().into());
        Ok(value.attribute(name)?.unwrap_or_else(missing))
    }

    fn missing(&self, owner: &Owner, value: &Object, key: &Object) -> Object {
        self.as_configured(Undefined::member(value, owner.spelling.as_ref(), key))
    }

    pub fn as_configured(&self, undefined: Object) -> Object {
        if self.environment().allow_undefined {
            return undefined.lenient();
        }
        undefined
    }

    fn call(&self, callee: &Expr, arguments: &[Argument]) -> Result<Object> {
        let ExprKind::Attribute(owner, name) = &*callee.kind else {
            return self.evaluate(callee)?.call(self.arguments(arguments)?);
        };
        let receiver = self.evaluate(&owner.value)?;
        match methods::find(&receiver, name) {
            Some(method) => {
                let (session, args) = (&self.environment().session, self.arguments(arguments)?);
                let result =
                    session.traced(name, Some(&receiver), args, |args| method(&receiver, args));
                result.map_err(|error| error.during(format_args!("`{name}()`")))
            }
            None => self
                .attribute(owner, &receiver, name)?
                .call(self.arguments(arguments)?),
        }
    }

    pub fn filter(&self, input: Object, filter: &Applied) -> Result<Object> {
        let args = self.arguments(&filter.arguments)?;
        filters::apply(&self.environment().session, &filter.name, &input, args)?.counted()
    }

    pub fn arguments(&self, arguments: &[Argument]) -> Result<Args> {
        let mut args = Args::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => args.positional.push(self.evaluate(value)?),
                Argument::Named(name, value) => {
                    args.named.push((name.clone(), self.evaluate(value)?))
                }
                Argument::Spread(values) => {
                    args.positional.extend(self.evaluate(values)?.members()?)
                }
                Argument::SpreadNamed(values) => {
                    args.named
                        .extend(Args::named(self.evaluate(values)?.dict()?)?.named);
                }
            }
        }
        Ok(args)
    }
}

impl From<&Constant> for Object {
    fn from(constant: &Constant) -> Self {
        match constant {
            Constant::None => Self::None,
            Constant::Bool(flag) => Self::Bool(*flag),
            Constant::Int(number) => Self::Int(*number),
            Constant::Float(number) => Self::Float(*number),
            Constant::Str(text) => Self::Str(text.clone()),
        }
    }
}

//! The lowering pass: minijinja's borrowed AST as our owned tree.

use std::sync::Arc;

use minijinja::machinery::{Span, ast};
use minijinja::value::ValueKind;

use super::Name;
use super::rewrite::{ESCAPED, Mark, Rewritten};
use super::tree::*;
use crate::render::error::{Error, Result, fail};

/// Bounds the evaluator's recursion within one expression.
const DEEPEST_EXPRESSION: usize = 400;

pub fn lower(root: &ast::Stmt, rewritten: &Rewritten) -> Result<(Body, Vec<Arc<Block>>)> {
    let mut lowering = Lowering {
        rewritten,
        blocks: Vec::new(),
        reads: Specials::default(),
        depth: 0,
    };
    let body = match root {
        ast::Stmt::Template(template) => lowering.body(&template.children)?,
        other => vec![lowering.statement(other)?],
    };
    Ok((body, lowering.blocks))
}

struct Lowering<'a> {
    rewritten: &'a Rewritten,
    blocks: Vec<Arc<Block>>,
    /// What the innermost macro has mentioned so far.
    reads: Specials,
    depth: usize,
}

impl Lowering<'_> {
    fn body(&mut self, statements: &[ast::Stmt]) -> Result<Body> {
        statements.iter().map(|node| self.statement(node)).collect()
    }

    fn mark(&self, span: Span) -> Mark {
        let mark = self.rewritten.marks.get(&(span.start_offset as usize));
        mark.copied().unwrap_or_default()
    }

    fn statement(&mut self, node: &ast::Stmt) -> Result<Statement> {
        let span = span_of(node);
        let line = span.start_line.into();
        let kind = self.statement_kind(node, self.mark(span));
        Ok(Statement {
            line,
            kind: kind.map_err(|error| error.at(line))?,
        })
    }

    fn statement_kind(&mut self, node: &ast::Stmt, mark: Mark) -> Result<StatementKind> {
        use StatementKind as Kind;
        let mut load = |template, by_default| -> Result<Load> {
            Ok(Load {
                template: self.expr(template)?,
                with_context: mark.with_context.unwrap_or(by_default),
            })
        };
        Ok(match node {
            ast::Stmt::Include(include) => Kind::Include {
                from: load(&include.name, true)?,
                ignore_missing: include.ignore_missing,
            },
            ast::Stmt::Import(import) => Kind::Import {
                from: load(&import.expr, false)?,
                name: plain_name(&import.name)?,
                filter: mark.filter,
            },
            ast::Stmt::FromImport(import) => {
                let names = import.names.iter().map(|(name, alias)| {
                    Ok((
                        plain_name(name)?,
                        plain_name(alias.as_ref().unwrap_or(name))?,
                    ))
                });
                Kind::FromImport(load(&import.expr, false)?, names.collect::<Result<_>>()?)
            }
            ast::Stmt::Template(template) => Kind::With(Vec::new(), self.body(&template.children)?),
            ast::Stmt::EmitRaw(index) => {
                let text = index.raw.parse().ok();
                let text = text.and_then(|index: usize| self.rewritten.texts.get(index));
                Kind::Text(text.cloned().unwrap_or_default())
            }
            ast::Stmt::EmitExpr(print) => Kind::Print(self.expr(&print.expr)?),
            ast::Stmt::Set(set) if mark.is_do => Kind::Do(self.expr(&set.expr)?),
            ast::Stmt::Do(statement) => Kind::Do(self.expr(&statement.call.expr)?),
            ast::Stmt::Set(set) => Kind::Set(target(&set.target)?, self.expr(&set.expr)?),
            ast::Stmt::SetBlock(set) => Kind::Capture(
                Some(target(&set.target)?),
                self.filter_chain(set.filter.as_ref())?,
                self.body(&set.body)?,
            ),
            ast::Stmt::FilterBlock(block) => Kind::Capture(
                None,
                self.filter_chain(Some(&block.filter))?,
                self.body(&block.body)?,
            ),
            ast::Stmt::IfCond(first) => self.branches(first)?,
            ast::Stmt::ForLoop(each) => Kind::For(Arc::new(For {
                target: target(&each.target)?,
                items: self.expr(&each.iter)?,
                condition: self.optional(&each.filter_expr)?,
                recursive: each.recursive,
                body: self.body(&each.body)?,
                otherwise: self.body(&each.else_body)?,
            })),
            ast::Stmt::Continue(_) => Kind::Continue,
            ast::Stmt::Break(_) => Kind::Break,
            ast::Stmt::WithBlock(with) => {
                let pairs = with.assignments.iter();
                let pairs = pairs.map(|(name, value)| Ok((target(name)?, self.expr(value)?)));
                Kind::With(pairs.collect::<Result<_>>()?, self.body(&with.body)?)
            }
            ast::Stmt::AutoEscape(block) => {
                Kind::Autoescape(self.expr(&block.enabled)?, self.body(&block.body)?)
            }
            ast::Stmt::Macro(definition) => Kind::Macro(self.definition(definition)?),
            ast::Stmt::CallBlock(block) => Kind::CallBlock(
                self.expr(&block.call.expr)?,
                self.arguments(&block.call.args)?,
                self.definition(&block.macro_decl)?,
            ),
            ast::Stmt::Block(block) => {
                let block = Arc::new(Block {
                    name: name(block.name),
                    scoped: mark.scoped,
                    required: block.required,
                    body: self.body(&block.body)?,
                });
                self.blocks.push(block.clone());
                Kind::Block(block)
            }
            ast::Stmt::Extends(extends) => Kind::Extends(self.expr(&extends.name)?),
        })
    }

    fn branches(&mut self, mut branch: &ast::IfCond) -> Result<StatementKind> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.expr(&branch.expr)?, self.body(&branch.true_body)?));
            match branch.false_body.as_slice() {
                [ast::Stmt::IfCond(next)] => branch = next,
                otherwise => return Ok(StatementKind::If(branches, self.body(otherwise)?)),
            }
        }
    }

    fn definition(&mut self, definition: &ast::Macro) -> Result<Arc<Macro>> {
        let required = definition
            .args
            .len()
            .saturating_sub(definition.defaults.len());
        let mut parameters = Vec::new();
        for (index, parameter) in definition.args.iter().enumerate() {
            let default = index.checked_sub(required);
            let default = default.and_then(|index| definition.defaults.get(index));
            let default = default.map(|default| self.expr(default)).transpose()?;
            parameters.push((plain_name(parameter)?, default));
        }
        let outer = std::mem::take(&mut self.reads);
        let body = self.body(&definition.body)?;
        let mut reads = self.reads;
        // A mention in a nested call block counts for the macro around it too.
        self.reads.varargs |= outer.varargs;
        self.reads.kwargs |= outer.kwargs;
        self.reads.caller |= outer.caller;
        let is_parameter = |wanted| parameters.iter().any(|(name, _)| &**name == wanted);
        reads.varargs &= !is_parameter("varargs");
        reads.kwargs &= !is_parameter("kwargs");
        reads.caller &= !is_parameter("caller");
        Ok(Arc::new(Macro {
            name: name(definition.name),
            parameters,
            body,
            reads,
        }))
    }

    fn filter_chain(&mut self, mut last: Option<&ast::Expr>) -> Result<Vec<Applied>> {
        let mut chain = Vec::new();
        while let Some(ast::Expr::Filter(filter)) = last {
            chain.push(self.applied(filter.name, &filter.args)?);
            last = filter.expr.as_ref();
        }
        chain.reverse();
        Ok(chain)
    }

    fn applied(&mut self, applied: &str, arguments: &[ast::CallArg]) -> Result<Applied> {
        Ok(Applied {
            name: name(applied),
            arguments: self.arguments(arguments)?,
        })
    }

    fn arguments(&mut self, arguments: &[ast::CallArg]) -> Result<Vec<Argument>> {
        let lower = |argument: &ast::CallArg| {
            Ok(match argument {
                ast::CallArg::Pos(value) => Argument::Positional(self.expr(value)?),
                ast::CallArg::Kwarg(key, value) => Argument::Named(name(key), self.expr(value)?),
                ast::CallArg::PosSplat(value) => Argument::Spread(self.expr(value)?),
                ast::CallArg::KwargSplat(value) => Argument::SpreadNamed(self.expr(value)?),
            })
        };
        arguments.iter().map(lower).collect()
    }

    fn optional(&mut self, node: &Option<ast::Expr>) -> Result<Option<Expr>> {
        node.as_ref().map(|node| self.expr(node)).transpose()
    }

    fn each(&mut self, nodes: &[ast::Expr]) -> Result<Vec<Expr>> {
        nodes.iter().map(|node| self.expr(node)).collect()
    }

    fn owner(&mut self, node: &ast::Expr) -> Result<Owner> {
        let value = self.expr(node)?;
        let spelling = spell(&value);
        Ok(Owner { value, spelling })
    }

    fn expr(&mut self, node: &ast::Expr) -> Result<Expr> {
        let line = node.span().start_line.into();
        if self.depth > DEEPEST_EXPRESSION {
            fail!("an expression is more than {DEEPEST_EXPRESSION} operations deep");
        }
        self.depth += 1;
        let kind = Box::new(self.expr_kind(node)?);
        self.depth -= 1;
        Ok(Expr { line, kind })
    }

    fn expr_kind(&mut self, node: &ast::Expr) -> Result<ExprKind> {
        use ExprKind as Kind;
        Ok(match node {
            ast::Expr::Const(literal) => Kind::Constant(constant(&literal.value)?),
            ast::Expr::Var(variable) => {
                self.reads.varargs |= variable.id == "varargs";
                self.reads.kwargs |= variable.id == "kwargs";
                self.reads.caller |= variable.id == "caller";
                Kind::Variable(name(variable.id))
            }
            ast::Expr::List(list) => Kind::List(self.each(&list.items)?),
            ast::Expr::Tuple(tuple) => Kind::Tuple(self.each(&tuple.items)?),
            ast::Expr::Map(map) => {
                let keys = self.each(&map.keys)?;
                Kind::Dict(keys.into_iter().zip(self.each(&map.values)?).collect())
            }
            ast::Expr::GetAttr(get) => Kind::Attribute(self.owner(&get.expr)?, name(get.name)),
            ast::Expr::GetItem(get) => {
                Kind::Item(self.owner(&get.expr)?, self.expr(&get.subscript_expr)?)
            }
            ast::Expr::Slice(slice) => {
                let (start, stop) = (self.optional(&slice.start)?, self.optional(&slice.stop)?);
                Kind::Slice(
                    self.expr(&slice.expr)?,
                    [start, stop, self.optional(&slice.step)?],
                )
            }
            ast::Expr::UnaryOp(unary) => match unary.op {
                ast::UnaryOpKind::Not => Kind::Not(self.expr(&unary.expr)?),
                ast::UnaryOpKind::Neg => Kind::Negate(self.expr(&unary.expr)?),
            },
            ast::Expr::BinOp(pair) => {
                binary(self.expr(&pair.left)?, pair.op, self.expr(&pair.right)?)
            }
            ast::Expr::Compare(chain) => {
                let links = chain.ops.iter();
                let links = links.map(|link| Ok((comparison(link.op), self.expr(&link.expr)?)));
                let links = links.collect::<Result<_>>()?;
                Kind::Compare(self.expr(&chain.expr)?, links)
            }
            ast::Expr::IfExpr(choice) => Kind::Choice {
                condition: self.expr(&choice.test_expr)?,
                then: self.expr(&choice.true_expr)?,
                otherwise: self.optional(&choice.false_expr)?,
            },
            ast::Expr::Filter(filter) => match &filter.expr {
                Some(input) => {
                    Kind::Filter(self.expr(input)?, self.applied(filter.name, &filter.args)?)
                }
                None => fail!("syntax error: the filter `{}` has no input", filter.name),
            },
            ast::Expr::Test(test) => {
                Kind::Test(self.expr(&test.expr)?, self.applied(test.name, &test.args)?)
            }
            ast::Expr::Call(call) => {
                Kind::Call(self.expr(&call.expr)?, self.arguments(&call.args)?)
            }
        })
    }
}

fn span_of(node: &ast::Stmt) -> Span {
    macro_rules! span {
        ($($variant:ident)+) => {
            match node { $(ast::Stmt::$variant(inner) => inner.span()),+ }
        };
    }
    span!(
        Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock
        Block Import FromImport Extends Include Macro CallBlock Continue Break Do
    )
}

fn name(written: &str) -> Name {
    written.strip_prefix(ESCAPED).unwrap_or(written).into()
}

fn plain_name(node: &ast::Expr) -> Result<Name> {
    match node {
        ast::Expr::Var(variable) => Ok(name(variable.id)),
        _ => fail!("syntax error: only a name, or an attribute of a namespace, can be assigned to"),
    }
}

fn target(node: &ast::Expr) -> Result<Target> {
    Ok(match node {
        ast::Expr::List(list) => {
            Target::Unpack(list.items.iter().map(target).collect::<Result<_>>()?)
        }
        ast::Expr::GetAttr(get) => Target::Attribute(plain_name(&get.expr)?, name(get.name)),
        other => Target::Name(plain_name(other)?),
    })
}

fn spell(expr: &Expr) -> Option<Name> {
    match &*expr.kind {
        ExprKind::Variable(name) => Some(name.clone()),
        ExprKind::Attribute(owner, name) => {
            Some(format!("{}.{name}", owner.spelling.as_ref()?).into())
        }
        ExprKind::Item(owner, key) => {
            let key = match &*key.kind {
                ExprKind::Constant(Constant::Str(text)) => format!("'{text}'"),
                ExprKind::Constant(Constant::Int(index)) => index.to_string(),
                _ => spell(key)?.to_string(),
            };
            Some(format!("{}[{key}]", owner.spelling.as_ref()?).into())
        }
        _ => None,
    }
}

fn constant(value: &minijinja::Value) -> Result<Constant> {
    let too_large = |_| Error::new("the number does not fit in 128 bits");
    Ok(match value.kind() {
        ValueKind::Bool => Constant::Bool(value.is_true()),
        ValueKind::String => Constant::Str(value.as_str().unwrap_or_default().into()),
        ValueKind::Number if value.is_integer() => {
            Constant::Int(value.clone().try_into().map_err(too_large)?)
        }
        ValueKind::Number => Constant::Float(value.clone().try_into().map_err(too_large)?),
        _ => Constant::None,
    })
}

fn binary(left: Expr, operator: ast::BinOpKind, right: Expr) -> ExprKind {
    use ast::BinOpKind as Op;
    let compare = |left, comparison, right| ExprKind::Compare(left, vec![(comparison, right)]);
    match operator {
        Op::ScAnd => ExprKind::And(left, right),
        Op::ScOr => ExprKind::Or(left, right),
        Op::Concat => ExprKind::Concat(left, right),
        Op::Add => ExprKind::Arithmetic(left, Operator::Add, right),
        Op::Sub => ExprKind::Arithmetic(left, Operator::Subtract, right),
        Op::Mul => ExprKind::Arithmetic(left, Operator::Multiply, right),
        Op::Div => ExprKind::Arithmetic(left, Operator::Divide, right),
        Op::FloorDiv => ExprKind::Arithmetic(left, Operator::FloorDivide, right),
        Op::Rem => ExprKind::Arithmetic(left, Operator::Remainder, right),
        Op::Pow => ExprKind::Arithmetic(left, Operator::Power, right),
        Op::Eq => compare(left, Comparison::Equal, right),
        Op::Ne => compare(left, Comparison::NotEqual, right),
        Op::Lt => compare(left, Comparison::Less, right),
        Op::Lte => compare(left, Comparison::LessOrEqual, right),
        Op::Gt => compare(left, Comparison::Greater, right),
        Op::Gte => compare(left, Comparison::GreaterOrEqual, right),
        Op::In => compare(left, Comparison::In, right),
    }
}

fn comparison(operator: ast::CompareOpKind) -> Comparison {
    use ast::CompareOpKind as Op;
    match operator {
        Op::Eq => Comparison::Equal,
        Op::Ne => Comparison::NotEqual,
        Op::Lt => Comparison::Less,
        Op::Lte => Comparison::LessOrEqual,
        Op::Gt => Comparison::Greater,
        Op::Gte => Comparison::GreaterOrEqual,
        Op::In => Comparison::In,
        Op::NotIn => Comparison::NotIn,
    }
}

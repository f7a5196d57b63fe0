//! A parsed template. It is shared by every host of a run.

use std::sync::Arc;

use super::Name;

pub type Body = Vec<Statement>;

#[derive(Debug)]
pub struct Statement {
    pub line: usize,
    pub kind: StatementKind,
}

#[derive(Debug)]
pub enum StatementKind {
    Text(Text),
    Print(Expr),
    Do(Expr),
    If(Vec<(Expr, Body)>, Body),
    For(Arc<For>),
    Break,
    Continue,
    Set(Target, Expr),
    /// `{% set x | filters %}` with a target, `{% filter %}` without.
    Capture(Option<Target>, Vec<Applied>, Body),
    With(Vec<(Target, Expr)>, Body),
    Autoescape(Expr, Body),
    Macro(Arc<Macro>),
    /// The callee, its arguments, and the block that becomes its `caller`.
    CallBlock(Expr, Vec<Argument>, Arc<Macro>),
    Block(Arc<Block>),
    Extends(Expr),
    Include {
        from: Load,
        ignore_missing: bool,
    },
    /// `import_yaml` and its kin pass the module through a filter.
    Import {
        from: Load,
        name: Name,
        filter: Option<&'static str>,
    },
    /// Each name with what it is to be called.
    FromImport(Load, Vec<(Name, Name)>),
}

#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    /// Where in it each line of the file starts, with that line's number.
    pub lines: Vec<(usize, usize)>,
}

#[derive(Debug)]
pub struct Load {
    pub template: Expr,
    pub with_context: bool,
}

#[derive(Debug)]
pub struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub body: Body,
    pub otherwise: Body,
}

#[derive(Debug)]
pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Body,
    pub reads: Specials,
}

/// A macro accepts each of these only if its body mentions it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Specials {
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
}

#[derive(Debug)]
pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Body,
}

#[derive(Debug)]
pub enum Target {
    Name(Name),
    /// `namespace.attribute`
    Attribute(Name, Name),
    Unpack(Vec<Target>),
}

#[derive(Debug)]
pub struct Expr {
    pub line: usize,
    pub kind: Box<ExprKind>,
}

#[derive(Debug)]
pub enum ExprKind {
    Constant(Constant),
    Variable(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Attribute(Owner, Name),
    Item(Owner, Expr),
    Slice(Expr, [Option<Expr>; 3]),
    Not(Expr),
    Negate(Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    Concat(Expr, Expr),
    Arithmetic(Expr, Operator, Expr),
    Compare(Expr, Vec<(Comparison, Expr)>),
    Choice {
        condition: Expr,
        then: Expr,
        otherwise: Option<Expr>,
    },
    Filter(Expr, Applied),
    Test(Expr, Applied),
    Call(Expr, Vec<Argument>),
}

/// What an attribute or an item is taken from.
#[derive(Debug)]
pub struct Owner {
    pub value: Expr,
    /// As it is written, such as `proxy.tls`, if it is simple enough to quote in an error.
    pub spelling: Option<Name>,
}

/// A filter or a test with its arguments.
#[derive(Debug)]
pub struct Applied {
    pub name: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub enum Argument {
    Positional(Expr),
    Named(Name, Expr),
    Spread(Expr),
    SpreadNamed(Expr),
}

#[derive(Debug)]
pub enum Constant {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

//! The macro that declares arguments.

/// Declares the arguments of a function or a state. Positional arguments bind in field order.
///
/// ```text
/// arguments! {
///     /// What the function does, and an example. This becomes its reference entry.
///     struct Greet {
///         /// Required, having neither a default nor an `Option` type.
///         name: String,
///         /// Known by a second spelling too.
///         loud | "shout": bool = false,
///         /// May be left out. `as` gives its `Meaning` to the stages before the runner.
///         source: Option<String> as SourceUrl,
///         /// The argument `context`, which an earlier stage has acted on.
///         _context: Map as Context,
///         login: Login as Included, // All the arguments of another such struct, at this place.
///     }
///     ignores ["use_vt"]   // Salt takes these, and they have nothing to act on here.
///     lacks ["win_owner"]  // Salt honours these and salina does not, so setting one is an error.
/// }
/// ```
///
/// `struct Greet for Object { .. }` binds another [`Operand`](super::Operand) than plain values.
#[macro_export]
macro_rules! arguments {
    (
        $(#[doc = $doc:literal])*
        $(#[derive($($derive:path),+)])?
        $visibility:vis struct $name:ident $(for $operand:ty)? {$(
            $(#[doc = $field_doc:literal])*
            $field_visibility:vis $field:ident $(| $alias:literal)* : $type:ty
            $(as $meaning:ident $(($detail:expr))?)? $(= $default:expr)?
        ),* $(,)?}
        $(ignores [$($ignored:literal),* $(,)?])?
        $(lacks [$($lacked:literal),* $(,)?])?
    ) => {
        $(#[doc = $doc])*
        $(#[derive($($derive),+)])?
        $visibility struct $name {$(
            $(#[doc = $field_doc])*
            $field_visibility $field: $type,
        )*}

        const _: () = {
        type Bound = $crate::arguments!(@operand $($operand)?);
        impl $crate::declare::Arguments<Bound> for $name {
            const SIGNATURE: &'static $crate::declare::Signature = {
                use $crate::declare::{Parameter, Signature, join, total};
                const PARAMETERS: &[&[Parameter]] = &[$($crate::arguments!(@from parameters $type, [$($meaning)?] Parameter {
                    name: $crate::declare::argument_name(stringify!($field)),
                    aliases: &[$($alias),*],
                    doc: $crate::documentation!($($field_doc)*),
                    default: concat!($(stringify!($default))?),
                    role: <$type as $crate::declare::FromOperand<Bound>>::ROLE,
                    meaning: [$($crate::declare::Meaning::$meaning $(($detail))?,)? $crate::declare::Meaning::Plain][0],
                })),*];
                const IGNORES: &[&[&str]] =
                    &[$($($crate::arguments!(@from ignores $type, [$meaning]),)?)* &[$($($ignored),*)?]];
                const LACKS: &[&[&str]] =
                    &[$($($crate::arguments!(@from lacks $type, [$meaning]),)?)* &[$($($lacked),*)?]];
                &Signature {
                    doc: $crate::documentation!($($doc)*),
                    parameters: &join::<_, { total(PARAMETERS) }>(PARAMETERS, Parameter::BLANK),
                    ignores: &join::<_, { total(IGNORES) }>(IGNORES, ""),
                    lacks: &join::<_, { total(LACKS) }>(LACKS, ""),
                }
            };

            #[allow(unreachable_patterns)]
            fn from_slots(_slots: &mut $crate::declare::Slots<Bound>) -> Option<Self> {
                match ($($crate::arguments!(@take _slots [$($meaning)?] $($default)?),)*) {
                    ($(Some($field),)*) => Some(Self {$($field),*}),
                    _ => None,
                }
            }
        }};
    };
    (@operand) => { $crate::value::Value };
    (@operand $operand:ty) => { $operand };
    (@from $list:ident $type:ty, [Included] $($unused:tt)*) => {
        <$type as $crate::declare::Arguments<Bound>>::SIGNATURE.$list
    };
    (@from $list:ident $type:ty, [$($meaning:ident)?] $($own:expr)?) => { &[$($own)?] };
    (@take $slots:ident [Included]) => { $crate::declare::Arguments::from_slots($slots) };
    (@take $slots:ident [$($meaning:ident)?]) => { $slots.required() };
    (@take $slots:ident [$($meaning:ident)?] $default:expr) => {
        $slots.optional().or_else(|| Some($crate::declare::DefaultFor::build($default)))
    };
}

/// Joins doc comments. The runner leaves them out, since it is uploaded and never shows them.
#[macro_export]
macro_rules! documentation {
    ($($line:literal)*) => {
        if cfg!(feature = "controller") { concat!($($line, "\n"),*) } else { "" }
    };
}

/// That of a field, which may start with `r#` or `_`.
pub const fn argument_name(mut field: &str) -> &str {
    loop {
        field = match field.as_bytes() {
            [b'r', b'#', ..] => field.split_at(2).1,
            [b'_', ..] => field.split_at(1).1,
            _ => return field,
        };
    }
}

pub const fn total<T>(mut parts: &[&[T]]) -> usize {
    let mut sum = 0;
    while let [first, rest @ ..] = parts {
        (parts, sum) = (rest, sum + first.len());
    }
    sum
}

/// `concat` for constants. `N` is the [`total`], and `blank` only fills the array at first.
pub const fn join<T: Copy, const N: usize>(mut parts: &[&[T]], blank: T) -> [T; N] {
    let (mut all, mut at) = ([blank; N], 0);
    while let [first, rest @ ..] = parts {
        let room = all.split_at_mut(at).1.split_at_mut(first.len()).0;
        room.copy_from_slice(first);
        (parts, at) = (rest, at + first.len());
    }
    all
}

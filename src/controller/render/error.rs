//! A failure inside a template. It gathers its place as it travels outwards.

use std::fmt::Display;
use std::sync::Arc;

use super::syntax::{Name, Source};
use crate::declare::ArgumentError;
use crate::diagnostic::{Diagnostic, Kind};
use crate::protocol::CallError;
use crate::secrets::Masker;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns early with an [`Error`] worded as by `format!`.
macro_rules! fail {
    ($($words:tt)+) => {
        return Err($crate::render::error::Error::new(format!($($words)+)))
    };
}
pub(super) use fail;

/// Endless recursion would otherwise list hundreds of callers.
const LONGEST_TRAIL: usize = 8;

#[derive(Debug)]
pub struct Error(Box<Fault>);

#[derive(Debug, Default)]
struct Fault {
    cause: String,
    hint: Option<String>,
    is_discreet: bool,
    outline: Option<String>,
    kind: Kind,
    /// What needed the host, if that is all that went wrong.
    unanswered: Option<String>,
    /// Whether it would arise whatever the mine held.
    is_certain: bool,
    /// Whether it is about a key that the pillar, the grains or the settings lack.
    is_missing_data: bool,
    unknown_variable: Option<Name>,
    /// The line in the template that the error has not yet left.
    line: Option<usize>,
    /// The templates that it has left, innermost first.
    trail: Vec<Place>,
}

#[derive(Debug)]
struct Place {
    source: Arc<Source>,
    line: Option<usize>,
    /// How the next place in the trail came to this one, such as "imported".
    reached: &'static str,
}

impl Place {
    fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let source = &self.source;
        let (Some(line), true) = (self.line, source.is_rendered) else {
            return diagnostic.at_line(self.line).quoting(&source.text);
        };
        let Some(lines) = &source.lines else {
            let diagnostic = diagnostic.at_line(line).quoting(&source.text);
            return diagnostic.note("the line is counted in the text that the file rendered");
        };
        let origin = lines.origin_of(&source.text, line);
        let diagnostic = diagnostic.at_line(origin).quoting(&lines.written);
        let written = origin.and_then(|origin| lines.written.lines().nth(origin - 1));
        match source.text.lines().nth(line.saturating_sub(1)) {
            // Masked before it is cut, since a part of a secret would not be recognised.
            Some(rendered) if Some(rendered) != written => {
                let rendered = Masker::new().text(rendered);
                diagnostic.note(format!("it rendered to: {rendered:.160}"))
            }
            _ => diagnostic,
        }
    }
}

impl Error {
    pub fn new(cause: impl Display) -> Self {
        Self(Box::new(Fault {
            cause: cause.to_string(),
            ..Fault::default()
        }))
    }

    pub fn unknown_variable(name: &Name) -> Self {
        let mut error = Self::new(format!("`{name}` is not defined"));
        error.0.unknown_variable = Some(name.clone());
        error.certain().outlined("undefined variable")
    }

    pub fn hint(mut self, hint: impl Into<Option<String>>) -> Self {
        self.0.hint = hint.into();
        self
    }

    /// Says that the cause quotes no text or value, so that it may be shown for a pillar file.
    pub fn discreet(mut self, is_discreet: bool) -> Self {
        self.0.is_discreet = is_discreet;
        self
    }

    /// See [`Diagnostic::outlined`].
    pub fn outlined(mut self, outline: &'static str) -> Self {
        self.0.outline.get_or_insert(outline.into());
        self
    }

    /// Says that no answer of the mine's could have prevented it.
    pub fn certain(mut self) -> Self {
        self.0.is_certain = true;
        self
    }

    /// For a render that went on with an empty mine, which may be all that is wrong.
    pub fn after_guess(mut self) -> Self {
        if !self.0.is_certain {
            self.0.kind = Kind::NeedsHost;
        }
        self
    }

    pub fn of_missing_data(mut self) -> Self {
        self.0.is_missing_data = true;
        self.certain()
    }

    pub fn is_missing_data(&self) -> bool {
        self.0.is_missing_data
    }

    /// For a render with a token in place of a secret, which may be all that is wrong.
    pub fn for_want_of_secret(mut self) -> Self {
        self.0.kind = Kind::NeedsHost;
        self.hint("it may depend on what is inside a secret, which is not read here".to_owned())
    }

    /// Lets the innermost scope suggest another name for an unknown variable.
    pub fn suggest_variable(mut self, suggest: impl FnOnce(&str) -> Option<String>) -> Self {
        if let Some(name) = self.0.unknown_variable.take() {
            self.0.hint = suggest(&name);
        }
        self
    }

    /// Names the filter or function that failed, unless the failure was in a template that it ran.
    pub fn during(mut self, what: impl Display) -> Self {
        if self.0.trail.is_empty() && self.0.unknown_variable.is_none() {
            self.0.cause = format!("{what}: {}", self.0.cause);
        }
        self
    }

    /// Sets the line, unless an inner expression already has.
    pub fn at(mut self, line: impl Into<Option<usize>>) -> Self {
        self.0.line = self.0.line.or(line.into());
        self
    }

    /// Records that the error leaves `source`, which was `reached` from some other place.
    pub fn leaving(mut self, source: &Arc<Source>, reached: &'static str) -> Self {
        let line = self.0.line.take();
        let repeats = |last: &Place| last.line == line && Arc::ptr_eq(&last.source, source);
        let trail = &mut self.0.trail;
        if !trail.last().is_some_and(repeats) {
            trail.truncate(LONGEST_TRAIL);
            trail.push(Place {
                source: source.clone(),
                line,
                reached,
            });
        }
        self
    }

    /// `name` is what was being rendered, for an error that arose in no template.
    pub fn into_diagnostic(self, name: &str) -> Diagnostic {
        let Fault {
            cause,
            hint,
            is_discreet,
            outline,
            kind,
            trail,
            ..
        } = *self.0;
        let Some(first) = trail.first() else {
            return Diagnostic::new(format!("cannot render {name}"), cause)
                .hint(hint)
                .discreet(is_discreet)
                .outlined(outline)
                .of_kind(kind);
        };
        let diagnostic = Diagnostic::new(format!("cannot render {}", first.source.name), cause);
        let mut diagnostic = first.locate(diagnostic);
        for (inner, outer) in trail.iter().zip(trail.iter().skip(1)) {
            let line = outer.line.map(|line| format!(", line {line}"));
            let (name, line) = (&outer.source.name, line.unwrap_or_default());
            diagnostic = diagnostic.note(format!("{} from {name}{line}", inner.reached));
        }
        diagnostic
            .hint(hint)
            .discreet(is_discreet)
            .outlined(outline)
            .of_kind(kind)
    }
}

/// The error as the answer to a call from the command line or from a state.
impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        if let Some(what) = error.0.unanswered {
            return Self::NeedsHost(what);
        }
        Self::Failed(match (&error.0.hint, error.0.trail.is_empty()) {
            (None, true) => error.0.cause,
            (Some(hint), true) => format!("{} ({hint})", error.0.cause),
            (_, false) => error.into_diagnostic("").to_string(),
        })
    }
}

impl From<CallError> for Error {
    fn from(failure: CallError) -> Self {
        let mut error = Self::new(&failure);
        error.0.is_discreet = match &failure {
            CallError::Raised(raised) => raised.is_discreet,
            other => matches!(other, CallError::NoPython(_)),
        };
        if let CallError::Raised(raised) = &failure {
            error.0.outline = Some(format!("Python exception in {}", raised.place()));
        }
        if let CallError::NeedsHost(what) = failure {
            (error.0.kind, error.0.unanswered) = (Kind::NeedsHost, Some(what));
            error.0.is_discreet = true;
        }
        error
    }
}

/// For a file that cannot be read as text.
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic).discreet(true)
    }
}

impl From<ArgumentError> for Error {
    fn from(error: ArgumentError) -> Self {
        Self::new(error)
    }
}

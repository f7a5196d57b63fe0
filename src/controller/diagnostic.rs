//! The shape of every error about the user's files and settings.

use std::fmt;

/// A fixed headline, the place, the cause and a separate hint:
///
/// ```text
/// cannot render states/proxy/settings.sls, line 7
///     7 |     - name: {{ proxy.pth }}
///   `proxy` has no key `pth`
///   hint: did you mean `path`?
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Parts {
    headline: String,
    line: Option<usize>,
    excerpt: Option<String>,
    cause: String,
    notes: Vec<String>,
    hint: Option<String>,
    is_discreet: bool,
    outline: Option<String>,
    kind: Kind,
}

/// What a caller may need to tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Fault,
    /// Nothing is known to be wrong: the host was needed, and was not there to ask.
    NeedsHost,
}

const LONGEST_EXCERPT: usize = 160;

impl Diagnostic {
    /// `headline` says what could not be done, and ends with the file's name if there is one.
    pub fn new(headline: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self(Box::new(Parts {
            headline: headline.into(),
            cause: cause.to_string(),
            ..Parts::default()
        }))
    }

    /// With the usual headline, such as `cannot read roster`.
    pub fn cannot(verb: &str, what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot {verb} {what}"), cause)
    }

    /// Lines count from 1.
    pub fn at_line(mut self, line: impl Into<Option<usize>>) -> Self {
        self.0.line = line.into();
        self
    }

    /// Quotes the line given to [`Self::at_line`] from the file's whole `text`.
    pub fn quoting(mut self, text: &str) -> Self {
        let index = self.0.line.and_then(|line| line.checked_sub(1));
        let line = index.and_then(|index| text.lines().nth(index));
        self.0.excerpt = line.map(|line| line.chars().take(LONGEST_EXCERPT).collect());
        self
    }

    /// Adds a line of context, such as the file that imported this one.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<Option<String>>) -> Self {
        self.0.hint = hint.into();
        self
    }

    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Says whether the cause and the hint are free of the file's text and values.
    pub fn discreet(mut self, is_discreet: bool) -> Self {
        self.0.is_discreet = is_discreet;
        self
    }

    /// Says what kind of mistake it is, in fixed words, for where the cause has to be hidden.
    pub fn outlined(mut self, outline: Option<String>) -> Self {
        self.0.outline = outline;
        self
    }

    /// Keeps the file and line, and drops all that could quote the file's text. `cause` and `hint`
    /// stand in for ones that are not [discreet](Self::discreet).
    pub fn redacted(self, cause: &str, hint: &str) -> Self {
        let parts = *self.0;
        let (cause, hint) = match parts.is_discreet {
            true => (parts.cause, parts.hint),
            false => {
                let lines = Vec::from_iter(parts.outline.as_deref().into_iter().chain([cause]));
                (lines.join("\n"), Some(hint.into()))
            }
        };
        Self::new(parts.headline, cause)
            .at_line(parts.line)
            .hint(hint)
            .of_kind(parts.kind)
    }
}

/// Such as `1 host` or `2 hosts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = &self.0;
        out.write_str(&parts.headline)?;
        if let Some(line) = parts.line {
            write!(out, ", line {line}")?;
            if let Some(excerpt) = &parts.excerpt {
                write!(out, "\n{line:>5} | {excerpt}")?;
            }
        }
        for line in parts.cause.lines().chain(parts.notes.iter().map(|n| &**n)) {
            write!(out, "\n  {line}")?;
        }
        match &parts.hint {
            Some(hint) => write!(out, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(fault: Diagnostic) -> Self {
        vec![fault]
    }
}

impl std::error::Error for Diagnostic {}

/// What `salina check` has to say about one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub severity: Severity,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Only a run on the host can tell.
    Unchecked,
    Warning,
    Error,
}

impl From<Diagnostic> for Finding {
    fn from(fault: Diagnostic) -> Self {
        match fault.kind() {
            Kind::Fault => Severity::Error.of(fault),
            Kind::NeedsHost => Severity::Unchecked.of(fault),
        }
    }
}

impl Severity {
    pub fn of(self, diagnostic: Diagnostic) -> Finding {
        Finding {
            severity: self,
            diagnostic,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unchecked => "not checked",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

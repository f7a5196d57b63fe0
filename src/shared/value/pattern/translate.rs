//! Python's regular expressions in the syntax of `fancy_regex`.

use std::fmt::Write;

use super::{Error, Flags};

pub fn translate(pattern: &str, flags: Flags) -> Result<String, Error> {
    let mut translator = Translator {
        pattern,
        rest: pattern,
        out: String::new(),
        flags,
        outer_flags: Vec::new(),
    };
    translator.push_flags(")");
    while let Some(c) = translator.take() {
        translator.element(c)?;
    }
    Ok(translator.out)
}

struct Translator<'a> {
    pattern: &'a str,
    rest: &'a str,
    out: String,
    flags: Flags,
    /// What each open group's end restores.
    outer_flags: Vec<Flags>,
}

enum Escape {
    Character(char),
    /// One of `d`, `s` and `w`, or its capital.
    Category(char),
}

impl<'a> Translator<'a> {
    fn fault(&self, cause: impl ToString) -> Error {
        Error::syntax(self.pattern, cause)
    }

    fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let c = characters.next()?;
        self.rest = characters.as_str();
        Some(c)
    }

    fn take_or(&mut self, cause: &str) -> Result<char, Error> {
        self.take().ok_or_else(|| self.fault(cause))
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Up to `most` characters that are all ASCII and `wanted`.
    fn take_while(&mut self, most: usize, wanted: impl Fn(char) -> bool) -> &'a str {
        let run = self.rest.chars().take(most);
        let count = run.take_while(|c| c.is_ascii() && wanted(*c)).count();
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken
    }

    /// Up to `end`, which closes a `what`.
    fn take_until(&mut self, end: char, what: &str) -> Result<&'a str, Error> {
        let unclosed = || self.fault(format!("missing {end}, unterminated {what}"));
        let (taken, rest) = self.rest.split_once(end).ok_or_else(unclosed)?;
        self.rest = rest;
        Ok(taken)
    }

    /// The other flags are acted on here, since they mean something else to `fancy_regex`.
    fn push_flags(&mut self, end: &str) {
        let flags = [('i', self.flags.ignore_case), ('s', self.flags.dot_all)];
        let letters = |wanted| flags.iter().filter(move |flag| flag.1 == wanted);
        self.out.push_str("(?");
        self.out.extend(letters(true).map(|flag| flag.0));
        self.out.push_str("-m");
        self.out.extend(letters(false).map(|flag| flag.0));
        self.out.push_str(end);
    }

    fn push_literal(&mut self, c: char) {
        if c.is_ascii_alphanumeric() || !c.is_ascii() {
            self.out.push(c);
        } else {
            // Writing to a `String` cannot fail.
            let _ = write!(self.out, "\\x{:02x}", u32::from(c));
        }
    }

    fn push_escape(&mut self, escape: Escape) {
        let letter = match escape {
            Escape::Character(c) => return self.push_literal(c),
            Escape::Category(letter) if !self.flags.ascii => {
                return self.out.extend(['\\', letter]);
            }
            Escape::Category(letter) => letter,
        };
        self.out
            .push_str(if letter.is_uppercase() { "[^" } else { "[" });
        self.out.push_str(match letter.to_ascii_lowercase() {
            'd' => "0-9]",
            's' => r"\x20\t-\r]",
            _ => "0-9A-Za-z_]",
        });
    }

    fn element(&mut self, c: char) -> Result<(), Error> {
        match c {
            '\\' => self.backslash()?,
            '[' => self.set()?,
            '(' => self.group()?,
            ')' => {
                let outer = self.outer_flags.pop();
                self.flags = outer.ok_or_else(|| self.fault("unbalanced parenthesis"))?;
                self.out.push(c);
            }
            '{' => self.brace(),
            '^' if self.flags.multiline => self.out.push_str("(?m:^)"),
            '$' if self.flags.multiline => self.out.push_str("(?m:$)"),
            '$' => self.out.push_str(r"(?=\n?\z)"),
            '^' | '.' | '*' | '+' | '?' | '|' => self.out.push(c),
            '#' if self.flags.verbose => {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            }
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            _ => self.push_literal(c),
        }
        Ok(())
    }

    /// A `{` that starts no count is an ordinary character.
    fn brace(&mut self) {
        let start = self.rest;
        let fewest = self.take_while(usize::MAX, |c| c.is_ascii_digit());
        let comma = if self.skip(",") { "," } else { "" };
        let most = self.take_while(usize::MAX, |c| c.is_ascii_digit());
        if self.rest.len() < start.len() && self.skip("}") {
            let fewest = if fewest.is_empty() { "0" } else { fewest };
            self.out.extend(["{", fewest, comma, most, "}"]);
        } else {
            self.rest = start;
            self.push_literal('{');
        }
    }

    fn group(&mut self) -> Result<(), Error> {
        if self.skip("?#") {
            return self.take_until(')', "subpattern").map(drop);
        }
        if self.skip("?P=") {
            let name = self.take_until(')', "subpattern")?;
            self.out.extend([r"\k<", name, ">"]);
            return Ok(());
        }
        self.outer_flags.push(self.flags);
        if self.skip("?P<") {
            let name = self.take_until('>', "name")?;
            self.out.extend(["(?P<", name, ">"]);
        } else if self.skip("?(") {
            let group = self.take_until(')', "subpattern")?;
            match group.parse::<usize>() {
                Ok(_) => self.out.extend(["(?(", group, ")"]),
                Err(_) => self.out.extend(["(?(<", group, ">)"]),
            }
        } else if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!", "?>"]
            .into_iter()
            .find(|kind| self.skip(kind))
        {
            self.out.extend(["(", kind]);
        } else if self.skip("?") {
            self.inline_flags()?;
        } else {
            self.out.push('(');
        }
        Ok(())
    }

    fn inline_flags(&mut self) -> Result<(), Error> {
        let mut is_on = true;
        loop {
            match self.take_or("missing -, : or )")? {
                '-' => is_on = false,
                'i' => self.flags.ignore_case = is_on,
                'm' => self.flags.multiline = is_on,
                's' => self.flags.dot_all = is_on,
                'x' => self.flags.verbose = is_on,
                'a' => self.flags.ascii = is_on,
                'u' | 'L' => {}
                ':' => break self.push_flags(":"),
                ')' => {
                    self.outer_flags.pop();
                    break self.push_flags(")");
                }
                other => return Err(self.fault(format!("unknown extension ?{other}"))),
            }
        }
        Ok(())
    }

    fn backslash(&mut self) -> Result<(), Error> {
        let is_octal = matches!(
            self.rest.as_bytes(),
            [b'0', ..] | [b'1'..=b'7', b'0'..=b'7', b'0'..=b'7', ..]
        );
        let assertions = [("A", r"\A"), ("Z", r"\z"), ("b", r"\b"), ("B", r"\B")];
        if let Some((_, ours)) = assertions.into_iter().find(|(name, _)| self.skip(name)) {
            self.out.push_str(ours);
        } else if !is_octal && self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            let group = self.take_while(2, |c| c.is_ascii_digit());
            self.out.extend([r"(?:\", group, ")"]);
        } else {
            let escape = self.escape()?;
            self.push_escape(escape);
        }
        Ok(())
    }

    /// The escapes that mean the same inside a set and outside.
    fn escape(&mut self) -> Result<Escape, Error> {
        let octal = self.take_while(3, |c| c.is_digit(8));
        if let Ok(code) = u8::from_str_radix(octal, 8) {
            return Ok(Escape::Character(code.into()));
        } else if !octal.is_empty() {
            let cause = format!("octal escape value \\{octal} outside of range 0-0o377");
            return Err(self.fault(cause));
        }
        let letter = self.take_or("bad escape (end of pattern)")?;
        let mut hexadecimal = |length| {
            let digits = self.take_while(length, |c| c.is_ascii_hexdigit());
            let code = u32::from_str_radix(digits, 16).ok();
            code.filter(|_| digits.len() == length)
                .and_then(char::from_u32)
        };
        let c = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Ok(Escape::Category(letter)),
            'x' => hexadecimal(2),
            'u' => hexadecimal(4),
            'U' => hexadecimal(8),
            _ if letter.is_ascii_alphanumeric() => control_character(letter),
            _ => Some(letter),
        };
        c.map(Escape::Character)
            .ok_or_else(|| self.fault(format!("bad escape \\{letter}")))
    }

    fn set(&mut self) -> Result<(), Error> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        // A `]` that comes first is a member.
        loop {
            let member = self.set_member()?;
            if self.rest.starts_with("-]") || !self.skip("-") {
                self.push_escape(member);
            } else {
                match (member, self.set_member()?) {
                    (Escape::Character(low), Escape::Character(high)) if low <= high => {
                        self.push_literal(low);
                        self.out.push('-');
                        self.push_literal(high);
                    }
                    _ => return Err(self.fault("bad character range")),
                }
            }
            if self.skip("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn set_member(&mut self) -> Result<Escape, Error> {
        match self.take_or("unterminated character set")? {
            '\\' => self.escape(),
            c => Ok(Escape::Character(c)),
        }
    }
}

/// What `\n` and its kin stand for.
pub fn control_character(letter: char) -> Option<char> {
    Some(match letter {
        'a' => '\u{7}',
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\u{b}',
        _ => return None,
    })
}

//! The token pass: prints a template again in the dialect that minijinja parses.
//!
//! Each token stays on its line. Plain text is replaced by its index in a table, so the second
//! lexing is free of delimiters and whitespace control.

use std::collections::HashMap;
use std::fmt::Write;

use minijinja::machinery::{Token, tokenize};

use super::nesting::Nesting;
use super::tree::Text;
use super::{Options, escapes, syntax_error};
use crate::render::error::{Error, Result, fail};

/// Put before the names that minijinja reserves and Jinja2 does not.
pub const ESCAPED: &str = "__escaped__";

/// Bounds the parser's recursion on chains of operators.
const LONGEST_TAG: usize = 100_000;

#[derive(Default)]
pub struct Rewritten {
    pub code: String,
    pub texts: Vec<Text>,
    /// By the offset in `code` of a tag's keyword.
    pub marks: HashMap<usize, Mark>,
}

/// What a tag said that the parser would refuse or discard.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub is_do: bool,
    pub scoped: bool,
    pub with_context: Option<bool>,
    pub filter: Option<&'static str>,
}

/// A token inside a tag.
struct Word<'a> {
    token: Token<'a>,
    text: &'a str,
    line: usize,
    /// How many brackets are open around it.
    depth: usize,
}

#[derive(Default)]
struct Writer {
    out: Rewritten,
    newlines: usize,
    nesting: Nesting,
}

pub fn rewrite(text: &str, header: Option<usize>, options: &Options) -> Result<Rewritten> {
    let in_file = |line: usize| line + usize::from(header.is_some_and(|index| line > index));
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    // A token's text is a slice of the template's, without what whitespace control has cut off.
    let lines_of = |part: &str| {
        let start = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        (line_ends.partition_point(|end| *end < start) + 1..).map(in_file)
    };
    let mut writer = Writer::default();
    let mut words = Vec::new();
    let mut after_line_statement = false;
    let (mut depth, mut open_tag, mut end_of_last) = (0_usize, None, 0);
    for token in tokenize(text, false, options.syntax()?) {
        let (token, span) = token.map_err(|error| {
            let line = open_tag.or(error.line().map(in_file));
            syntax_error(&error).at(line)
        })?;
        let line = in_file(span.start_line.into());
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        if let Some(skipped) = text.get(end_of_last..start) {
            writer.keep_line_ends(skipped, options);
        }
        let closes_line = matches!(token, Token::BlockEnd)
            && text
                .get(start..end)
                .is_some_and(|mark| mark.ends_with('\n'));
        let follows_line_statement =
            std::mem::replace(&mut after_line_statement, closes_line) && start == end_of_last;
        end_of_last = end;
        match token {
            // Jinja2 drops the blank lines that follow a line statement, which has no closing mark.
            Token::TemplateData(data) if follows_line_statement => {
                let blank = &data[..data.len() - data.trim_start().len()];
                let data = &data[blank.rfind('\n').map_or(0, |at| at + 1)..];
                writer.text(data, lines_of(data), options);
            }
            Token::TemplateData(data) => writer.text(data, lines_of(data), options),
            Token::VariableStart | Token::BlockStart => open_tag = Some(line),
            Token::VariableEnd | Token::BlockEnd => {
                let written = match token {
                    Token::VariableEnd => writer.print(&words),
                    _ => writer.tag(&words),
                };
                written.map_err(|error| error.at(open_tag))?;
                open_tag = None;
                words.clear();
            }
            _ if words.len() > LONGEST_TAG => {
                return Err(Error::new(format!("a tag has over {LONGEST_TAG} parts")).at(open_tag));
            }
            token => {
                let text = text.get(start..end).unwrap_or_default();
                if matches!(text, ")" | "]" | "}") {
                    let stray =
                        || Error::new(format!("syntax error: unexpected `{text}`")).at(line);
                    depth = depth.checked_sub(1).ok_or_else(stray)?;
                }
                words.push(Word {
                    token,
                    text,
                    line,
                    depth,
                });
                depth += usize::from(matches!(text, "(" | "[" | "{"));
            }
        }
    }
    if open_tag.is_some() {
        return Err(Error::new("syntax error: this tag is never closed").at(open_tag));
    }
    writer.keep_line_ends(text.get(end_of_last..).unwrap_or_default(), options);
    writer.nesting.finish()?;
    Ok(writer.out)
}

impl Writer {
    /// `lines` are the numbers of its lines in the file.
    fn text(&mut self, data: &str, mut lines: impl Iterator<Item = usize>, options: &Options) {
        if self.out.texts.is_empty() || self.out.code.ends_with('}') {
            self.put(&self.out.texts.len().to_string());
            self.out.texts.push(Text::default());
        }
        let Some(last) = self.out.texts.last_mut() else {
            return;
        };
        for line in data.split_inclusive('\n') {
            (last.lines).extend(lines.next().map(|number| (last.text.len(), number)));
            last.text.push_str(&line.replace('\n', &options.newline));
        }
    }

    /// minijinja drops the newline after a line comment, and Jinja2 keeps it.
    fn keep_line_ends(&mut self, skipped: &str, options: &Options) {
        let Some(prefix) = options.line_comment() else {
            return;
        };
        for line in skipped.split_inclusive('\n') {
            if line.trim_start().starts_with(prefix) && line.ends_with('\n') {
                self.text("\n", std::iter::empty(), options);
            }
        }
    }

    fn put(&mut self, code: &str) {
        self.out.code.push_str(code);
    }

    fn move_to(&mut self, line: usize) {
        while self.newlines + 1 < line {
            self.newlines += 1;
            self.put("\n");
        }
    }

    fn print(&mut self, words: &[Word]) -> Result<()> {
        self.put("{{ ");
        self.expression(words)?;
        self.put("}}");
        Ok(())
    }

    fn tag(&mut self, words: &[Word]) -> Result<()> {
        let Some((keyword, mut rest)) = words.split_first() else {
            fail!("syntax error: the tag is empty");
        };
        if keyword.text != "set" || find(rest, &["="]).is_none() {
            self.nesting.see(keyword.text, keyword.line)?;
        }
        if keyword.text == "print" {
            return self.print(rest);
        }
        // Jinja2 lets a tag end in a colon, as the same line would in Python.
        if let [before @ .., Word { text: ":", .. }] = rest {
            rest = before;
        }
        self.put("{% ");
        self.move_to(keyword.line);
        let offset = self.out.code.len();
        let mark = Mark {
            is_do: keyword.text == "do",
            scoped: rest.get(1).is_some_and(|word| word.text == "scoped"),
            with_context: match rest {
                [
                    ..,
                    choice,
                    Word {
                        text: "context", ..
                    },
                ] => Some(choice.text == "with"),
                _ => None,
            },
            filter: match keyword.text {
                "import_yaml" => Some("load_yaml"),
                "import_json" => Some("load_json"),
                "import_text" => Some("load_text"),
                _ => None,
            },
        };
        self.out.marks.insert(offset, mark);
        self.statement(keyword.text, rest)?;
        self.put(" %}");
        Ok(())
    }

    fn statement(&mut self, keyword: &str, rest: &[Word]) -> Result<()> {
        self.put(match keyword {
            "do" => "set _ =",
            "import_yaml" | "import_json" | "import_text" => "import",
            "load_yaml" | "load_json" | "load_text" => "set",
            "endload" => "endset",
            "profile" => "if true",
            "endprofile" => "endif",
            other => other,
        });
        self.put(" ");
        match (keyword, rest) {
            ("load_yaml" | "load_json" | "load_text", [Word { text: "as", .. }, target @ ..]) => {
                self.words(target)?;
                self.put("|");
                self.put(keyword);
                Ok(())
            }
            ("load_yaml" | "load_json" | "load_text", _) => {
                fail!("syntax error: `{keyword}` must be followed by `as` and a name")
            }
            ("profile", _) => Ok(()),
            ("do" | "if" | "elif", _) => self.expression(rest),
            ("for", _) => {
                let Some(position) = find(rest, &["in"]) else {
                    return self.words(rest);
                };
                let (target, rest) = rest.split_at(position + 1);
                let end = find(rest, &["if", "recursive"]).filter(|end| *end > 0);
                let (items, condition) = rest.split_at(end.unwrap_or(rest.len()));
                self.words(target)?;
                self.expression(items)?;
                self.words(condition)
            }
            _ => self.words(rest),
        }
    }

    /// An expression that may be a tuple without parentheses.
    fn expression(&mut self, words: &[Word]) -> Result<()> {
        let is_tuple = find(words, &[","]).is_some();
        self.put(if is_tuple { "(" } else { "" });
        self.words(words)?;
        self.put(if is_tuple { ")" } else { "" });
        Ok(())
    }

    fn words(&mut self, words: &[Word]) -> Result<()> {
        let mut follows_value = false;
        for word in words {
            self.move_to(word.line);
            match word.token {
                Token::Str(_) | Token::String(_) => self.string(word)?,
                // minijinja has no unary plus.
                Token::Plus if !follows_value => self.put("- -"),
                Token::Ident("loop" | "self") => {
                    self.put(ESCAPED);
                    self.put(word.text);
                }
                Token::Int(1..) if has_leading_zero(word.text) => {
                    let cause = format!("syntax error: the number {} starts with 0", word.text);
                    let hint = String::from("put it in quotes");
                    return Err(Error::new(cause).hint(hint).at(word.line));
                }
                _ => self.put(word.text),
            }
            // `x.0.1` must not become `x . 0.1`, nor `x. 0 .1`.
            self.put(if word.text == "." { "" } else { " " });
            follows_value = ends_value(&word.token);
        }
        Ok(())
    }

    fn string(&mut self, word: &Word) -> Result<()> {
        let inner = word.text.get(1..word.text.len().saturating_sub(1));
        let text = escapes::unescape(inner.unwrap_or_default()).map_err(|e| e.at(word.line))?;
        let text = text.replace('\\', "\\\\").replace('"', "\\\"");
        // Writing to a `String` cannot fail.
        let _ = write!(self.out.code, "\"{}\"", text.replace('\n', "\\n"));
        Ok(())
    }
}

/// The position of the first of `wanted` outside all brackets.
fn find(words: &[Word], wanted: &[&str]) -> Option<usize> {
    let is_wanted = |word: &Word| word.depth == 0 && wanted.contains(&word.text);
    words.iter().position(is_wanted)
}

fn has_leading_zero(number: &str) -> bool {
    number.starts_with('0') && number.bytes().all(|byte| byte.is_ascii_digit())
}

fn ends_value(token: &Token) -> bool {
    match token {
        Token::Ident(name) => !matches!(*name, "and" | "or" | "not" | "in" | "if" | "else"),
        Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => {
            true
        }
        Token::ParenClose | Token::BracketClose | Token::BraceClose => true,
        _ => false,
    }
}

//! Telling from shell text that it only asks. Whatever is in doubt does not.

use std::iter::Peekable;
use std::str::Chars;

/// Programs that change nothing and wait for nothing, whatever their arguments.
const READERS: &str = "cat cmp cut diff dpkg-query egrep fgrep getent grep head id ls lsmod md5sum \
                       mountpoint readlink sha1sum sha256sum sha512sum stat tr uname wc which";

/// The same, but they would see the shell among the processes.
const PROCESS_LISTERS: &str = "pgrep pidof ps";

/// Those that only ask with one of these as their first argument.
const SUBCOMMANDS: [(&str, &str); 4] = [
    ("crontab", "-l"),
    (
        "dpkg",
        "-l -L -s -S --list --status --get-selections --compare-versions",
    ),
    ("rpm", "-q -qa"),
    ("systemctl", "is-active is-enabled is-failed"),
];

/// Longest first.
const SEPARATORS: [&str; 3] = ["&&", "||", "|"];
const SILENCERS: [&str; 5] = [
    "2>&1",
    "2>/dev/null",
    "2> /dev/null",
    ">/dev/null",
    "> /dev/null",
];

pub struct Question {
    /// The words of each command.
    commands: Vec<Vec<String>>,
    /// Whether it is one command with no operator, pattern or redirection.
    is_plain: bool,
}

#[derive(PartialEq)]
enum Asker {
    Builtin,
    Reader,
    ProcessLister,
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn asker(words: &[String]) -> Option<Asker> {
    let (program, arguments) = words.split_first()?;
    let name = program.rsplit('/').next()?;
    let mut rest = arguments.iter().map(String::as_str);
    let is_builtin = match program.as_str() {
        // bash evaluates the subscript of the variable that `-v` names.
        "test" | "[" => !rest.any(|word| word == "-v"),
        "command" => rest.next() == Some("-v"),
        other => lists("true false echo type", other),
    };
    if is_builtin {
        return Some(Asker::Builtin);
    }
    if lists(PROCESS_LISTERS, name) {
        return Some(Asker::ProcessLister);
    }
    let is_quiet = |word: &&str| name == "systemctl" && lists("-q --quiet", word);
    let first = rest.find(|word| !is_quiet(word)).unwrap_or_default();
    let is_asked = |(known, verbs): &(&str, &str)| {
        *known == name && lists(verbs, first) && rest.clone().all(|word| is_harmless(name, word))
    };
    (lists(READERS, name) || SUBCOMMANDS.iter().any(is_asked)).then_some(Asker::Reader)
}

/// A further option may be a second action, as in `crontab -l -r` or `rpm -q --pipe`.
fn is_harmless(program: &str, word: &str) -> bool {
    !word.starts_with('-') || lists("-q --quiet", word) || (program, word) == ("crontab", "-u")
}

impl Question {
    pub fn parse(text: &str) -> Option<Self> {
        let mut question = Self {
            commands: vec![Vec::new()],
            is_plain: true,
        };
        let mut rest = text.trim_matches([' ', '\t', '\n']);
        while !rest.is_empty() {
            let words = question.commands.last_mut()?;
            let after = |signs: &[&str]| signs.iter().find_map(|sign| rest.strip_prefix(sign));
            let negated = after(&["! "]).filter(|_| words.is_empty());
            let silenced = after(&SILENCERS).filter(|rest| ends_word(rest.chars().next()));
            if let Some(next) = negated.or(silenced) {
                (rest, question.is_plain) = (next, false);
            } else if let Some(next) = after(&SEPARATORS) {
                (rest, question.is_plain) = (next, false);
                question.commands.push(Vec::new());
            } else {
                let (word, is_pattern, next) = first_word(rest)?;
                if words.is_empty() && (is_pattern || word.contains('=')) {
                    return None;
                }
                words.push(word);
                question.is_plain &= !is_pattern;
                rest = next;
            }
            rest = rest.trim_start_matches([' ', '\t']);
        }
        let asks = |words: &Vec<String>| asker(words).is_some();
        question.commands.iter().all(asks).then_some(question)
    }

    /// What the shell would look for on `PATH`.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let commands = self.commands.iter();
        let others = commands.filter(|words| asker(words) != Some(Asker::Builtin));
        others.map(|words| words[0].as_str())
    }

    /// The words, if a shell would do no more than split them.
    pub fn plain_words(&self) -> Option<&[String]> {
        self.is_plain.then(|| self.commands[0].as_slice())
    }

    /// The same, if they name a program to which the shell makes no difference.
    pub fn plain_program(&self) -> Option<&[String]> {
        self.plain_words()
            .filter(|words| asker(words) == Some(Asker::Reader))
    }
}

fn ends_word(next: Option<char>) -> bool {
    matches!(next, None | Some(' ' | '\t' | '|' | '&'))
}

/// The word without its quotes, whether it is a pattern for files, and the text after it.
fn first_word(text: &str) -> Option<(String, bool, &str)> {
    let (mut word, mut is_pattern, mut rest) = (String::new(), false, text);
    while !ends_word(rest.chars().next()) {
        let mut chars = rest.chars();
        let first = chars.next()?;
        rest = chars.as_str();
        match first {
            '\'' | '"' => {
                let (quoted, next) = rest.split_once(first)?;
                if quoted.contains('\0') || (first == '"' && expands(quoted.chars().peekable())) {
                    return None;
                }
                word += quoted;
                rest = next;
                continue;
            }
            '*' | '?' => is_pattern = true,
            '[' | ']' if word.is_empty() && ends_word(rest.chars().next()) => {}
            _ if first.is_ascii_alphanumeric() || "_-./:,+@%^=!".contains(first) => {}
            _ => return None,
        }
        word.push(first);
    }
    (rest.len() < text.len()).then_some((word, is_pattern, rest))
}

/// Whether text between double quotes stands for anything but itself.
fn expands(mut quoted: Peekable<Chars>) -> bool {
    while let Some(c) = quoted.next() {
        match (c, quoted.peek()) {
            ('`', _) | ('$', Some(_)) | ('\\', None | Some('$' | '`' | '\\' | '\n')) => {
                return true;
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Observe;

    #[test]
    fn what_may_change_or_wait_is_no_question() {
        for text in [
            "",
            "rm /a",
            "grep a /b >/c",
            "grep a /b >/dev/null2",
            "grep a /b; rm /a",
            "grep a /b\nrm /a",
            "grep a /b || rm /a",
            "grep a /b &",
            "grep a /b |",
            "grep $(rm /a) /b",
            "grep \"`rm /a`\" /b",
            "grep \"a\\\" '\"; rm /a; \"'",
            "grep 'a /b",
            "A=/bin/grep rm /a",
            "/*/grep a",
            "command rm /a",
            "test -v 'a[$(rm /a)]'",
            "systemctl stop is-active",
            "crontab -l -r",
            "rpm -q a --pipe 'rm /a'",
            "tail -f /log | grep -q ready",
        ] {
            assert!(Question::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn some_questions_need_their_shell() {
        for text in [
            "! grep -q a /b",
            "id a >/dev/null 2>&1",
            "ls /a/*.conf",
            "crontab -l -u a|grep -q b && [ ! -e /c ]",
            "command -v a",
            "echo -e a",
            "pgrep -f a",
        ] {
            let question = Question::parse(text).unwrap();
            assert!(question.plain_program().is_none(), "{text}");
        }
    }

    #[test]
    fn plain_words_are_those_of_a_real_shell() {
        for text in [
            "grep -q '^a b$' /c\n",
            r#"grep  "^a\.b$" '' x"y"'z' k=v != 'é * $HOME \'"#,
            "systemctl -q is-active a@b.service",
        ] {
            let question = Question::parse(text).unwrap();
            let script = format!("printf '%s|' {text}");
            let split = Observe::default().shell(&script).read().unwrap();
            assert_eq!(question.plain_program().unwrap().join("|") + "|", split);
        }
    }
}

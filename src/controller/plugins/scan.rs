//! What a plug-in's text may define. Only running it can say for sure, and this tells when that is
//! worth starting Python for.

/// With one of these, a module may make functions that its text does not name.
const DYNAMIC: [&str; 4] = ["globals()", "import *", "setattr(", "exec("];

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

fn quoted_words(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['"', '\'']).skip(1).step_by(2);
    quoted.filter(|text| words(text).eq([*text]))
}

/// The statement that begins a line with `start`, up to the next one that is not indented.
fn statement<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    let begins_line = |at: &usize| *at == 0 || text[..*at].ends_with(['\n', '\u{feff}']);
    let at = memchr::memmem::find_iter(text.as_bytes(), start).find(begins_line)?;
    let mut lines = text[at..].split_inclusive('\n');
    let first = lines.next()?.len();
    let rest = lines
        .take_while(|line| !line.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '@'));
    Some(&text[at..at + first + rest.map(str::len).sum::<usize>()])
}

/// The file's own name, and those that its `__virtual__` may give it.
pub fn module_names(stem: &str, text: &str) -> Vec<String> {
    let deciding = statement(text, "def __virtual__").unwrap_or_default();
    let returns = deciding
        .lines()
        .filter_map(|line| Some(line.split_once("return")?.1));
    let mut names = vec![stem];
    for returned in returns.chain(["__virtualname__ __virtual_aliases__"]) {
        names.extend(quoted_words(returned));
        let is_constant = |word: &&str| word.starts_with('_') || *word == word.to_uppercase();
        let constants = words(returned)
            .filter(is_constant)
            .filter_map(|name| statement(text, name));
        names.extend(constants.flat_map(quoted_words));
    }
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(String::from).collect()
}

/// `None` if there may be any.
pub fn function_names(text: &str, heeds_dynamic: bool) -> Option<Vec<String>> {
    if heeds_dynamic && DYNAMIC.iter().any(|sign| text.contains(sign)) {
        return None;
    }
    let mut names = Vec::from_iter(
        statement(text, "__func_alias__")
            .into_iter()
            .flat_map(quoted_words),
    );
    let (mut is_in_body, mut is_in_import) = (false, false);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let code = line.trim_start();
        if line.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            is_in_body = false;
        }
        if is_in_body {
            continue;
        }
        if let Some(definition) = code.strip_prefix("def ") {
            names.extend(words(definition).next());
        } else if is_in_import || code.starts_with("from ") {
            is_in_import = (is_in_import || code.contains('(')) && !code.contains(')');
            names.extend(words(
                code.split_once(" import")
                    .map_or(code, |(_, imported)| imported),
            ));
        } else if let Some((targets, _)) = code.rsplit_once(" = ").or(code.split_once('=')) {
            names.extend(words(targets.split('(').next().unwrap_or_default()));
        }
        is_in_body = line.starts_with("def ") || line.starts_with("class ");
    }
    names.retain(|name| !name.starts_with('_'));
    Some(names.into_iter().map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_way_to_name_a_module() {
        let names = |text| module_names("file", text).join(" ");
        assert_eq!(names("def f():\n    return 'no'\n"), "file");
        assert_eq!(names("\u{feff}__virtualname__ = 'pkg'\r\n"), "file pkg");
        assert_eq!(
            names(
                "def __virtual__():\n    if x:\n        return False, 'no such tool'\n    return \"own\"\n"
            ),
            "file own"
        );
        assert_eq!(
            names("NAME = 'named'\ndef __virtual__():\n    return NAME\n"),
            "file named"
        );
    }

    #[test]
    fn finds_each_way_to_define_a_function_and_no_local_name() {
        let text = "from .other import (\n    a,\n)\n__func_alias__ = {\n    'b_': 'b',\n}\nif X:\n    def c(): pass\n\
                    def d(x=1):\n    local = 1\n    def inner(): pass\ne = d\ndef _hidden(): pass\n";
        let mut names = function_names(text, true).unwrap();
        names.sort();
        assert_eq!(names, ["a", "b", "b_", "c", "d", "e"]);
        assert_eq!(function_names("globals()['f'] = g\n", true), None);
    }
}

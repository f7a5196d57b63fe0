//! The cases under `tests/cases`, each as a test of its own. Those that need a lab host need root,
//! so `cargo test` ignores them and `tests/run` runs them.

#![allow(clippy::unwrap_used)]

mod catalogue;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};
use toml::{Table, Value};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const SALINA: &str = env!("CARGO_BIN_EXE_salina");

/// A file in the format that `tests/conform` describes.
struct Case {
    /// Such as `states::cron`.
    name: String,
    path: PathBuf,
    table: Table,
}

impl Case {
    fn all() -> Vec<Self> {
        let folder = Path::new(TESTS).join("cases");
        let read = |path: PathBuf| {
            let name = path.strip_prefix(&folder).unwrap().with_extension("");
            let table = fs::read_to_string(&path).unwrap().parse();
            Self {
                name: name.to_str().unwrap().replace('/', "::"),
                table: table.unwrap_or_else(|error| panic!("{}: {error}", path.display())),
                path,
            }
        };
        let files = walkdir::WalkDir::new(&folder).sort_by_file_name();
        let paths = files.into_iter().map(|file| file.unwrap().into_path());
        let paths = paths.filter(|path| path.extension().is_some_and(|end| end == "toml"));
        paths.map(read).collect()
    }

    fn is_on(&self, kind: &str) -> bool {
        self.table.get("host").and_then(Value::as_str) == Some(kind)
    }

    fn into_trial(self) -> Trial {
        let needs_root = !self.is_on("none");
        Trial::test(self.name, move || check(&self.path)).with_ignored_flag(needs_root)
    }
}

fn check(path: &Path) -> Result<(), Failed> {
    let mut conform = Command::new(format!("{TESTS}/conform"));
    let output = conform.args(["check", SALINA]).arg(path).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn an_unsound_case_fails() -> Result<(), Failed> {
    let failure = check(&Path::new(TESTS).join("conformance/unsound.toml")).unwrap_err();
    let report = failure.message().unwrap();
    for fault in [
        "step 1: return:\n",
        "step 1: no effect explains /etc/issue.net /etc/stray\n",
        "step 2: a preview changed /etc/stray\n",
    ] {
        assert!(report.contains(fault), "{report}");
    }
    Ok(())
}

fn main() {
    let mut cases = Case::all();
    if std::env::var_os("LONG_TESTS").is_none() {
        cases.retain(|case| !case.table.contains_key("long"));
    }
    // The slow ones first, or they would be left to run alone at the end.
    cases.sort_by_key(|case| (!case.table.contains_key("stock"), !case.is_on("systemd")));
    let mut trials = Vec::from_iter(cases.into_iter().map(Case::into_trial));
    trials.extend([
        Trial::test("an_unsound_case_fails", an_unsound_case_fails).with_ignored_flag(true),
        Trial::test("each_function_is_called", catalogue::each_is_called),
    ]);
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

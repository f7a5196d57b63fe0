//! The cases under `tests/cases`, each as a test of its own.

use std::process::Command;

use libtest_mimic::{Arguments, Trial};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

fn main() {
    let files = walkdir::WalkDir::new(format!("{TESTS}/cases")).sort_by_file_name();
    let cases = files
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let trials = cases
        .filter(|path| path.extension().is_some_and(|end| end == "toml"))
        .map(|path| {
            let name = path
                .with_extension("")
                .display()
                .to_string()
                .replace(&format!("{TESTS}/cases/"), "");
            let check = move || {
                let mut conform = Command::new(format!("{TESTS}/conform"));
                let output = conform
                    .args(["check", env!("CARGO_BIN_EXE_salina")])
                    .arg(path)
                    .output()?;
                let report = [output.stdout, output.stderr].concat();
                output
                    .status
                    .success()
                    .then_some(())
                    .ok_or(String::from_utf8_lossy(&report).into())
            };
            Trial::test(name.replace('/', "::"), check).with_ignored_flag(true)
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}

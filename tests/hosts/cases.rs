//! The cases under `tests/cases`, whose answers were recorded from real salt-ssh.

use std::process::Command;

use crate::project::SALINA;

fn conform(folder: &str) {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
    let mut conform = Command::new(format!("{tests}/conform"));
    conform.args(["check", SALINA, &format!("{tests}/cases/{folder}")]);
    let output = conform.output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{report}");
}

macro_rules! folders {
    ($($name:ident: $folder:literal),+) => {$(
        #[test]
        #[ignore = "needs root: run tests/run"]
        fn $name() {
            conform($folder);
        }
    )+};
}

folders!(
    first_run: "first-run",
    compile: "compile",
    render: "render",
    reports: "reports",
    safety: "safety",
    states: "states"
);

//! A list or a name that comes out empty never stands for the state's ID.

use super::{apply, with_states};

#[test]
fn empty_names_do_nothing_and_can_still_be_required() {
    let project = with_states(
        "@DIR@/data: {file.absent: [names: []]}
@DIR@/after: {file.touch: [require: [file: @DIR@/data]]}",
    );
    project.write("data", "precious");
    apply(&project, &[]).exits(0).mentions("`names` is empty");
    assert_eq!(project.read("data"), "precious");
    assert!(project.path("after").exists());
}

#[test]
fn a_null_name_fails_its_state() {
    for name in ["name: null", "names: [null]"] {
        let project = with_states(&format!("@DIR@/data: {{file.absent: [{name}]}}"));
        project.write("data", "precious");
        apply(&project, &[]).exits(20).mentions("name is null");
        assert_eq!(project.read("data"), "precious");
    }
}

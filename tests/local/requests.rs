//! `state.request` keeps a call until it has been applied or cleared.

use serde_json::json;

use crate::project::Project;

#[test]
fn a_request_is_kept_for_its_host_until_it_is_applied() {
    let project = Project::locals(&["web1", "web2"]);
    project.write(
        "states/app.sls",
        "@DIR@/made: {file.managed: [contents_pillar: word]}",
    );
    project
        .run(&["web1", "state.request", "app", "pillar={word: plum}"])
        .exits(0);
    project
        .run(&[
            "web1",
            "state.request",
            "app",
            "pillar={word: pear}",
            "name=other",
        ])
        .exits(0);
    project
        .run(&["web1", "state.run_request", "test=True"])
        .exits(0);
    project
        .run(&["web1", "state.clear_request", "name="])
        .exits(20);
    project
        .run(&["web2", "state.run_request"])
        .exits(20)
        .mentions("no request");
    assert!(!project.path("made").exists());
    let kept = || {
        project
            .run_json(&["web1", "state.check_request"])
            .host("web1")
    };
    assert_eq!(kept()["default"]["mods"], "app");

    project.run(&["web1", "state.run_request"]).exits(0);
    assert_eq!(project.sh("cat made"), "plum");
    assert!(kept()["default"].is_null() && kept()["other"].is_object());

    project.sh(
        "for file in $(find home -path '*requests*.json'); do echo '{\"version\": 1}' >$file; done",
    );
    project
        .run(&["web1", "state.run_request", "other"])
        .exits(20)
        .mentions("damaged");
    project.run(&["web1", "state.clear_request"]).exits(0);
    assert_eq!(kept(), json!({}));
}

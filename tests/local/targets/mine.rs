//! `mine.get` gives the whole answer or none.

use super::{CLOSED, add_to_roster, fleet, salina};

#[test]
fn a_host_that_gives_no_answer_fails_the_render_unless_that_is_allowed() {
    let project = fleet(&["lb", "app1", "app2", "app3"]);
    add_to_roster(&project, CLOSED);
    project
        .write("pillar/top.sls", "base: {'app*': [mine], app3: [broken]}")
        .write("pillar/broken.sls", "x: {{ oops.yes }}")
        .write(
            "pillar/mine.sls",
            "mine_functions: {up: [mine_function: cmd.run, 'echo up; [ {{ grains.id }} != app2 ]']}",
        );
    let render = |host: &str, arguments: &str| {
        let call = format!("{{{{ salt['mine.get']({arguments}) | list | join(' ') }}}}");
        let state = format!("@DIR@/backends: {{file.managed: [contents: \"to {call}\"]}}");
        project.write("states/lb.sls", &state);
        salina(&project, &format!("{host} state.apply lb"))
    };
    project.write("backends", "old");
    for (host, arguments, silent) in [
        ("lb", "'app[12]', 'up'", "app2"),
        ("app2", "'app[12]', 'up'", "app2"),
        ("lb", "'app[13]', 'up'", "app3"),
        ("lb", "'app1,closed', 'up', 'list'", "closed"),
        (
            "lb",
            "'not app* and G@role:app', 'up', 'compound'",
            "closed",
        ),
    ] {
        render(host, arguments)
            .exits(20)
            .mentions(&format!("{silent} gave no answer"))
            .mentions("allow_partial");
        assert_eq!(project.sh("cat backends"), "old");
    }
    render("lb", "'app1', 'network.ip_adrs'")
        .exits(20)
        .mentions("not available");
    render("lb", "'*', 'up', allow_partial=True").exits(0);
    assert_eq!(project.sh("cat backends"), "to app1");
    project.write("master", "mine_allow_partial: True");
    render("lb", "'*', 'up'").exits(0).mentions("is partial");
    render("lb", "'*', 'up', allow_partial=False").exits(20);
}

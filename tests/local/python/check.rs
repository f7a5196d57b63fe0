//! `salina check` runs plug-ins on the controller, where they may only compute.

use super::tree;

#[test]
fn what_needs_the_host_is_not_checked_and_does_not_happen() {
    let module = "import json, os, socket, subprocess\ndef pure():\n    return json.dumps(__pillar__['site']['name'])\n\
                  def own():\n    return open(os.path.dirname(__file__) + '/word').read()\n\
                  def starts():\n    subprocess.run(['touch', '@DIR@/ran'])\n\
                  def writes():\n    try:\n        open('@DIR@/ran', 'w')\n    except:\n        return 'caught'\n\
                  def reads():\n    return open('/etc/passwd').read()\ndef looks():\n    return os.path.exists('/etc/passwd')\n\
                  def resolves():\n    return socket.gethostbyname('localhost')\ndef asks():\n    return __salt__['cmd.run']('true')\n\
                  def lacks():\n    import no_such_library\ndef raises():\n    return 1 / 0\n";
    let project = tree(&[
        ("states/_modules/m.py", module),
        ("states/_modules/word", "word"),
    ]);
    let check = |function: &str| {
        project.write(
            "states/app.sls",
            &format!("{{{{ salt.m.{function}() }}}}: test.nop"),
        );
        project.run(&["check", "local", "app"])
    };
    for function in ["pure", "own"] {
        check(function).exits(0).mentions("not checked: 0");
    }
    for function in [
        "starts", "writes", "reads", "looks", "resolves", "asks", "lacks",
    ] {
        check(function).exits(0).mentions("not checked: 1");
    }
    assert!(!project.path("ran").exists());
    assert_ne!(
        check("raises")
            .mentions("m.py, line 24: ZeroDivisionError")
            .code,
        Some(0)
    );
}

#[test]
fn a_python_states_arguments_are_checked_and_it_is_not_run() {
    let project = tree(&[(
        "states/_states/t.py",
        "def made(name, size):\n    open('@DIR@/ran', 'w')\n",
    )]);
    project.write("states/app.sls", "a: {t.made: [size: 1]}");
    project.run(&["check", "local", "app", "--strict"]).exits(0);
    project.write("states/app.sls", "a: {t.made: [szie: 1]}");
    let run = project.run(&["check", "local", "app"]);
    assert_ne!(
        run.mentions("'szie' is an invalid keyword argument").code,
        Some(0)
    );
    assert!(!project.path("ran").exists());
}

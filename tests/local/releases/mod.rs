//! Orchestrations, undo, saved plans, bundles and the audit trail.

mod audit;
mod orchestration;
mod plans;
mod undo;

use crate::project::Project;

/// `log` gets a line for each thing that runs. Each host has a folder of its own name.
fn fleet() -> Project {
    let project = Project::locals(&["db", "lb", "web1", "web2"]);
    let app = "\
@DIR@/{{ grains.id }}/version:
  file.managed: [contents: 'v{{ pillar.get(\"version\", 1) }}', makedirs: true]
echo deploy {{ grains.id }} >>@DIR@/log; test ! -e @DIR@/break-{{ grains.id }}:
  cmd.run: [onchanges: [file: '*']]
";
    let around = |word| {
        format!(
            "{word}: {{salt.function: [name: cmd.run, tgt: lb, arg: ['echo {word} {{{{ batch | join }}}} >>@DIR@/log']]}}"
        )
    };
    let release = "\
deploy:
  salt.state:
    - {tgt: 'web*'}
    - sls: app
    - pillar: {version: {{ pillar.get('version', 1) }}}
    - batch: 1
    - before_batch: drain
    - after_batch: undrain
    - ssh: True
    - require: [salt: migrate]
migrate: {salt.state: [tgt: db, sls: migrate]}
alarm: {salt.function: [name: cmd.run, tgt: lb, arg: ['echo alarm >>@DIR@/log'], onfail: [salt: deploy]]}
echo done >>@DIR@/log: {cmd.run: [require: [salt: deploy]]}
";
    let migrate = "'echo migrate >>@DIR@/log; test ! -e @DIR@/break-db': cmd.run";
    project
        .write("states/app.sls", app)
        .write("states/release.sls", release);
    project
        .write("states/drain.sls", &around("drain"))
        .write("states/undrain.sls", &around("undrain"));
    project
        .write("states/migrate.sls", migrate)
        .write("log", "");
    project
}

const WHOLE_RELEASE: &str =
    "migrate, drain web1, deploy web1, undrain web1, drain web2, deploy web2, undrain web2, done";

/// What has run since this was last asked.
fn log(project: &Project) -> String {
    let lines = Vec::from_iter(project.read("log").lines().map(String::from));
    project.write("log", "");
    lines.join(", ")
}

//! The project of docs/releases.md on four hosts, while a client keeps asking for its page.

use serde_json::{Value, json};

use crate::lab::{self, Host};
use crate::project::{Project, Run, eventually};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/release");

/// Writes a line to /root/answers for each request through haproxy.
const START_CLIENT: &str = r#"
cat >/root/client.py <<'END'
import time, urllib.request
while True:
    try:
        answer = urllib.request.urlopen('http://127.0.0.1/').read().decode().strip()
    except Exception as error:
        answer = f'FAILED: {error}'
    print(answer, flush=True)
    time.sleep(0.1)
END
: >/root/answers
systemd-run -q -p StandardOutput=append:/root/answers python3 /root/client.py
"#;
const POOL: &str =
    "echo 'show stat shop 4 -1' | socat -t 30 stdio /run/haproxy/admin.sock | cut -d, -f2,18";
const FILES: &str = "cat /etc/shop.env /srv/shop/page.sql; stat -c '%U %a' /etc/shop.env";
/// Differs once the service has restarted or one of its files was written.
const TRACES: &str =
    "systemctl show -p InvocationID shop; stat -c '%i %z' /etc/shop.env /srv/shop/*";

struct Fleet {
    lb: Host,
    web1: Host,
    web2: Host,
    db: Host,
    project: Project,
}

impl Fleet {
    /// With release 1 in service, and the client running.
    fn start() -> Self {
        let [lb, web1, web2, db] = ["systemd"; 4].map(Host::start);
        lb.stock(&[
            "haproxy",
            "socat",
            "postgresql-15",
            "python3-psycopg2",
            "curl",
        ]);
        let roster =
            json!({"lb": lb.entry(), "web1": web1.entry(), "web2": web2.entry(), "db": db.entry()});
        let network = json!({
            "web_hosts": {"web1": web1.address, "web2": web2.address},
            "db_host": db.address,
        });
        let project = lab::project();
        project.sh(&format!("cp -r '{EXAMPLE}/.' ."));
        project
            .write("roster", &roster.to_string())
            .write("pillar/network.sls", &network.to_string());
        project.run(&["check", "--strict"]).exits(0);
        project.run(&["*", "state.apply"]).exits(0);

        let fleet = Self {
            lb,
            web1,
            web2,
            db,
            project,
        };
        eventually("haproxy has both hosts", || {
            fleet.pool_has("web1,UP\nweb2,UP\n")
        });
        fleet.lb.sh(START_CLIENT);
        fleet.await_answer("web1 v1: tea");
        fleet.await_answer("web2 v1: tea");
        fleet
    }

    fn pool_has(&self, lines: &str) -> bool {
        self.lb.sh(POOL).contains(lines)
    }

    fn answers(&self) -> String {
        self.lb.sh("cat /root/answers")
    }

    /// Waits until the client gets this answer anew. No request may have failed so far.
    #[track_caller]
    fn await_answer(&self, answer: &str) {
        let known = self.answers().len();
        eventually(answer, || self.answers()[known..].contains(answer));
        let answers = self.answers();
        assert!(!answers.contains("FAILED"), "{answers}");
    }

    fn logins(&self) -> [usize; 4] {
        [&self.lb, &self.web1, &self.web2, &self.db].map(|host| {
            let log = host.sh("journalctl --sync; journalctl -q -o cat -t sshd");
            log.matches("Accepted publickey").count()
        })
    }

    fn query(&self, sql: &str) -> String {
        self.db
            .sh(&format!("runuser -u postgres -- psql shop -Atc '{sql}'"))
    }

    fn migrations(&self) -> String {
        self.query("SELECT version FROM migrations ORDER BY applied")
    }

    fn save_plan(&self, arguments: &[&str]) {
        let save = [
            "run",
            "state.orchestrate",
            "orch.release",
            "--save-plan",
            "release.plan",
        ];
        self.project.run(&[&save[..], arguments].concat()).exits(0);
    }

    fn apply_plan(&self, flags: &[&str]) -> Run {
        let apply = ["plan", "apply", "release.plan"];
        self.project.run_json(&[&apply[..], flags].concat())
    }
}

/// What each host of an orchestration's step returned.
#[track_caller]
fn returns_of(run: &Run, step: &str) -> Value {
    let data = run.host("data");
    let steps = data.as_object().unwrap().values().next().unwrap();
    steps[format!("salt_|-{step}_|-{step}_|-state")]["changes"]["ret"].clone()
}

fn seconds(text: &str) -> f64 {
    text.trim().parse().unwrap()
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_release_and_a_bad_one_from_saved_plans_fail_no_request() {
    let fleet = Fleet::start();
    release_2_goes_out(&fleet);
    release_3_is_taken_back(&fleet);
}

fn release_2_goes_out(fleet: &Fleet) {
    let (project, traces) = (&fleet.project, fleet.web1.sh(TRACES));
    project.write("pillar/release.sls", "version: 2\n");
    fleet.save_plan(&[]);
    project
        .run(&["plan", "show", "release.plan", "--out=markdown"])
        .exits(0)
        .mentions("migration-2")
        .mentions("+SHOP_VERSION=2")
        .mentions("pool drain web1");
    assert!(!project.read("release.plan").contains("Replace-this-4-real"));
    assert_eq!(fleet.migrations(), "1\n");
    assert_eq!(fleet.web1.sh(TRACES), traces);

    let logins = fleet.logins();
    fleet.apply_plan(&[]).exits(0);
    assert_eq!(fleet.logins(), logins.map(|count| count + 1));
    fleet.await_answer("web1 v2: tea costs 4");
    fleet.await_answer("web2 v2: tea costs 4");

    assert_eq!(fleet.migrations(), "1\n2\n");
    // The hosts share one clock.
    let migrated = fleet.query("SELECT extract(epoch FROM max(applied)) FROM migrations");
    let [first, second] =
        [&fleet.web1, &fleet.web2].map(|host| host.sh("date -r /etc/shop.env +%s.%N"));
    let times = [seconds(&migrated), seconds(&first), seconds(&second)];
    assert!(times.is_sorted(), "{times:?}");
}

fn release_3_is_taken_back(fleet: &Fleet) {
    let (files, traces) = (fleet.web1.sh(FILES), fleet.web2.sh(TRACES));
    fleet.save_plan(&["pillar={version: 3}"]);
    let run = fleet.apply_plan(&["--health-timeout=3"]);
    run.exits(20)
        .mentions("the health check failed")
        .mentions("the run was undone")
        .mentions("restored /srv/shop/page.sql");
    assert_eq!(
        returns_of(&run, "deploy")["web2"],
        "skipped: a canary failed"
    );
    assert_eq!(fleet.web1.sh(FILES), files);
    assert_eq!(fleet.web2.sh(TRACES), traces);
    assert_eq!(fleet.migrations(), "1\n2\n3\n");
    eventually("the canary stays drained", || fleet.pool_has("web1,DRAIN"));
    fleet.await_answer("web2 v2: tea costs 4");

    // On a slow machine, the old release may still be starting.
    eventually("the canary serves release 2 again", || {
        let page = fleet.web1.sh("curl -s http://127.0.0.1:8080/ || true");
        page == "web1 v2: tea costs 4\n"
    });
    let undrain = ["lb", "cmd.run", "pool undrain web1"];
    fleet.project.run(&undrain).exits(0);
    fleet.await_answer("web1 v2: tea costs 4");
}

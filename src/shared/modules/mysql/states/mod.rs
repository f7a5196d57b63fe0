//! MySQL and MariaDB users, databases and grants.

mod database;
mod grants;
mod user;

use super::Server;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::state;
use crate::value::Map;

pub const STATES: &[State] = &[
    state!("mysql_user.present", user::present: user::Present, validate = user::validate),
    state!("mysql_user.absent", user::absent: user::Absent),
    state!("mysql_database.present", database::present: database::Present),
    state!("mysql_database.absent", database::absent: database::Absent),
    state!("mysql_grants.present", grants::present: grants::Present, validate = grants::validate_present),
    state!("mysql_grants.absent", grants::absent: grants::Absent, validate = grants::validate_absent),
];

impl Server {
    fn plan(&self, sql: String, preview: String, done: String, changes: Map) -> Plan {
        let (server, done) = (self.clone(), Outcome::succeeded(done).with_changes(changes));
        Plan::change(Outcome::pending(preview), move |machine| {
            server.execute(machine, &sql).map(|()| done)
        })
    }
}

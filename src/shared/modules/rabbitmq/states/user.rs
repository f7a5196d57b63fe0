//! Users, with their passwords, tags and permissions.

use std::collections::BTreeSet;

use crate::modules::Plan;
use crate::modules::rabbitmq::control;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::{Operand, is_one_line};
use crate::system::{Act, IoContext, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse};

const RIGHTS: [&str; 3] = ["configure", "write", "read"];
/// `rabbitmqctl`'s exit code for a wrong password.
const DENIED: i32 = 65;

arguments! {
    /// Creates a RabbitMQ user, or corrects its password, tags and permissions.
    ///
    /// ```yaml
    /// worker:
    ///   rabbitmq_user.present:
    ///     - password: {{ pillar.queue_password | json }}
    ///     - perms:
    ///       - /: ['^$', '.*', '.*']
    /// ```
    pub struct Present {
        /// The user.
        name: Operand,
        /// Without one, a new user cannot log in with a password.
        password: Option<String>,
        /// Sets the password on every run, or removes it if none is given.
        force: bool = false,
        /// All of the user's tags, such as `administrator`.
        tags: Option<Vec<String>>,
        /// By virtual host, the patterns for what the user may configure, write and read.
        perms: Vec<Map>,
    }
}

/// The calls of `rabbitmqctl` that are due, and what each changes.
#[derive(Default)]
struct Work {
    steps: Vec<Step>,
}

struct Step {
    words: Vec<String>,
    /// For standard input, where no process list shows it.
    password: Option<String>,
    change: Option<(&'static str, Map)>,
}

impl Work {
    fn add(&mut self, words: &[&str], password: Option<&str>, change: Option<(&'static str, Map)>) {
        self.steps.push(Step {
            words: words.iter().map(|word| word.to_string()).collect(),
            password: password.map(Into::into),
            change,
        });
    }

    fn changes(steps: &[Step]) -> Map {
        steps
            .iter()
            .filter_map(|step| step.change.clone())
            .collect()
    }

    /// A failure still reports what was done before it.
    fn carry_out(&self, machine: &Act, comment: String) -> Outcome {
        for (done, step) in self.steps.iter().enumerate() {
            let mut command = control::command(machine, &[]).args(&step.words);
            if let Some(password) = &step.password {
                command = command.stdin(format!("{password}\n"));
            }
            if let Err(error) = command.run(machine) {
                return Outcome::failed(error.to_string())
                    .with_changes(Self::changes(&self.steps[..done]));
            }
        }
        Outcome::succeeded(comment).with_changes(Self::changes(&self.steps))
    }
}

fn find(machine: &Observe, name: &str) -> Result<Option<Value>> {
    control::find(machine, &["list_users"], "user", name)
}

fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    map! {"old" => old.into(), "new" => new.into()}
}

impl Present {
    fn creation(&self, work: &mut Work) -> Result<()> {
        let created = Some(("user", old_and_new("", &self.name)));
        if let Some(password) = &self.password {
            work.add(&["add_user", &self.name], Some(password), created);
            return Ok(());
        }
        // The server makes no user without a password.
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(std::io::Error::other)
            .doing("make", "a password")?;
        work.add(
            &["add_user", &self.name],
            Some(&hex::encode(bytes)),
            created,
        );
        work.add(&["clear_password", &self.name], None, None);
        Ok(())
    }

    fn logs_in(&self, machine: &Observe, password: &str) -> Result<bool> {
        let login = control::command(machine, &["authenticate_user", &self.name]);
        let output = login.stdin(format!("{password}\n")).output()?;
        if !output.succeeded() && output.code != DENIED {
            refuse!(
                "cannot check the password of {}: {}",
                self.name,
                output.complaint()
            );
        }
        Ok(output.succeeded())
    }

    fn password(&self, machine: &Observe, work: &mut Work) -> Result<()> {
        match &self.password {
            Some(password) if self.force || !self.logs_in(machine, password)? => {
                let change = ("password", old_and_new("", "Set password."));
                work.add(
                    &["change_password", &self.name],
                    Some(password),
                    Some(change),
                );
            }
            None if self.force => {
                let change = ("password", old_and_new("Removed password.", ""));
                work.add(&["clear_password", &self.name], None, Some(change));
            }
            _ => {}
        }
        Ok(())
    }

    fn tags(&self, user: Option<&Value>, work: &mut Work) {
        let Some(tags) = &self.tags else { return };
        let wanted: Vec<_> = tags.iter().flat_map(|tag| tag.split_whitespace()).collect();
        let held = user.and_then(|user| user.get("tags")?.as_list());
        let held: Vec<_> = held
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        if BTreeSet::from_iter(&wanted) != BTreeSet::from_iter(&held) {
            let words = [&["set_user_tags", "--", &self.name], &wanted[..]].concat();
            work.add(
                &words,
                None,
                Some(("tags", old_and_new(held, wanted.clone()))),
            );
        }
    }

    fn permissions(&self, held: &[Value], work: &mut Work) -> Result<()> {
        let (mut old, mut new) = (Map::new(), Map::new());
        for (vhost, patterns) in self.perms.iter().flatten() {
            let vhost = vhost.to_string();
            let Some([Value::Str(configure), Value::Str(write), Value::Str(read)]) =
                patterns.as_list()
            else {
                refuse!("`perms` needs three patterns for {vhost}: configure, write and read");
            };
            let wanted: Map = RIGHTS.into_iter().zip([configure, write, read]).collect();
            let is_here = |row: &&Value| row.get("vhost").and_then(Value::as_str) == Some(&vhost);
            let rights =
                |row: &Value| Map::from_iter(RIGHTS.map(|right| (right, row.get(right).cloned())));
            let found = held.iter().find(is_here).map(rights);
            if found.as_ref() == Some(&wanted) {
                continue;
            }
            old.extend(found.into_iter().flatten());
            new.insert(&vhost, wanted);
            let mut change = map! {"new" => new.clone()};
            change.extend((!old.is_empty()).then(|| ("old", old.clone())));
            let command = ["set_permissions", "-p", &vhost, "--", &self.name];
            let words = [&command[..], &[configure, write, read]].concat();
            work.add(&words, None, Some(("perms", change)));
        }
        Ok(())
    }
}

pub fn validate(state: &Present) -> Result<()> {
    // `rabbitmqctl` reads one line, and trims it.
    if state
        .password
        .as_deref()
        .is_some_and(|text| !is_one_line(text) || text.trim() != text)
    {
        refuse!("`password` must be one line, with no white space at either end");
    }
    state.permissions(&[], &mut Work::default())
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let name = state.name.clone();
    let to_create = format!("User '{name}' is set to be created.");
    let user = observed!(find(machine, &name), "{to_create}");

    let mut work = Work::default();
    let mut held = Vec::new();
    if user.is_none() {
        state.creation(&mut work)?;
    } else {
        state.password(machine, &mut work)?;
        if !state.perms.is_empty() {
            held = control::list(machine, &["list_user_permissions", &name])?;
        }
    }
    state.tags(user.as_ref(), &mut work);
    state.permissions(&held, &mut work)?;

    let preview = match (&user, &work.steps[..]) {
        (_, []) if state.perms.is_empty() && state.tags.as_ref().is_none_or(Vec::is_empty) => {
            return Ok(Plan::unchanged(format!(
                "User '{name}' is already present."
            )));
        }
        (_, []) => {
            return Ok(Plan::unchanged(format!(
                "'{name}' is already in the desired state."
            )));
        }
        (None, steps) => Outcome::pending(to_create).with_changes(Work::changes(&steps[..1])),
        (Some(_), steps) => Outcome::pending(format!("Configuration for '{name}' will change."))
            .with_changes(Work::changes(steps)),
    };
    Ok(Plan::change(preview, move |machine| {
        Ok(work.carry_out(machine, format!("'{name}' was configured.")))
    }))
}

arguments! {
    /// Deletes a RabbitMQ user.
    ///
    /// ```yaml
    /// guest: rabbitmq_user.absent
    /// ```
    pub struct Absent {
        /// The user.
        name: Operand,
    }
}

pub fn absent(machine: &Observe, Absent { name }: Absent) -> Result<Plan> {
    let preview = format!("The user '{name}' will be removed.");
    if observed!(find(machine, &name), "{preview}").is_none() {
        return Ok(Plan::unchanged(format!(
            "The user '{name}' is not present."
        )));
    }
    let changes = map! {"name" => old_and_new(&name, "")};
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        control::command(machine, &["delete_user", &name]).run(machine)?;
        Ok(Outcome::succeeded(format!("The user '{name}' was removed.")).with_changes(changes))
    }))
}

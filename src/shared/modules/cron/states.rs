//! Jobs and variables in users' crontabs.

use super::{Job, Schedule, Table};
use crate::modules::cron;
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::text_of;
use crate::system::lines::Edit;
use crate::system::passwd::{Entry, Group, User};
use crate::system::source::{Location, Source};
use crate::system::text::{Limit, Line, Operand, Word, given, is_one_line};
use crate::system::{Observe, Result, diff};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("cron.present", present: Present, validate = job),
    state!("cron.absent", absent: Absent),
    state!("cron.env_present", env_present: EnvPresent),
    state!("cron.env_absent", env_absent: EnvAbsent),
    state!("cron.file", file: File),
];

/// A job or a variable in one user's crontab.
struct Subject {
    /// How comments begin: `Cron` or `Cron env`.
    kind: &'static str,
    name: String,
    user: Operand,
}

impl Subject {
    fn new(kind: &'static str, name: &str, user: Option<Operand>) -> Result<Self> {
        let (name, user) = (name.into(), owner(user)?);
        Ok(Self { kind, name, user })
    }

    fn set(self, machine: &Observe, edit: impl Fn(&mut Table) -> Result<Edit>) -> Result<Plan> {
        let Self { kind, name, user } = &self;
        let already = Plan::unchanged(format!("{kind} {name} already present"));
        if let Some(text) = cron::recall(machine, user)
            && edit(&mut Table::parse(&text))? == Edit::Unchanged
        {
            return Ok(already);
        }
        let text = observed!(
            cron::read(machine, user),
            "{kind} {name} is set to be added"
        );
        let mut table = Table::parse(&text);
        let (verb, done) = match edit(&mut table)? {
            Edit::Unchanged => return Ok(already),
            Edit::Added => ("added", format!("added to {user}'s crontab")),
            Edit::Updated => ("updated", "updated".into()),
        };
        Ok(self.install(table, verb, done))
    }

    fn remove(self, machine: &Observe, edit: impl Fn(&mut Table) -> bool) -> Result<Plan> {
        let Self { kind, name, user } = &self;
        let is_gone =
            cron::recall(machine, user).is_some_and(|text| !edit(&mut Table::parse(&text)));
        let mut table = match !is_gone && User::by_name(user).is_some() {
            true => Table::parse(&cron::read(machine, user)?),
            false => Table::default(),
        };
        if !edit(&mut table) {
            let [comment, preview] =
                ["already", "is"].map(|word| format!("{kind} {name} {word} absent"));
            return Ok(Plan::unchanged_with_preview(comment, preview));
        }
        let done = format!("removed from {user}'s crontab");
        Ok(self.install(table, "removed", done))
    }

    fn install(self, table: Table, verb: &str, done: String) -> Plan {
        let Self { kind, name, user } = self;
        let preview = Outcome::pending(format!("{kind} {name} is set to be {verb}"));
        Plan::change(preview, move |machine| {
            cron::install(machine, &user, table.to_string())?;
            let comment = format!("{kind} {name} {done}");
            Ok(Outcome::succeeded(comment).with_changes(map! {&user => name}))
        })
    }
}

/// A user whose variable is missing must not become root.
fn owner(user: Option<Operand>) -> Result<Operand> {
    match user {
        Some(user) => Ok(user),
        None => refuse!("`user` is None. Name a user, or leave it out for root"),
    }
}

/// Left out, it is the command. An explicit `None` means that the job has none.
fn identifier(given: &Value, command: &str) -> Result<Option<String>> {
    let text = match given {
        Value::Bool(false) => command.into(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    if !is_one_line(&text) {
        refuse!("`identifier` must fit on one line");
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

arguments! {
    /// Puts a job in a user's crontab. A time field may also be `random`, or `low:high` for a
    /// random number in that range; the pick is then kept.
    ///
    /// ```yaml
    /// /usr/local/bin/backup:
    ///   cron.present:
    ///     - identifier: backup
    ///     - hour: 2
    ///     - minute: random
    /// ```
    struct Present {
        /// The command.
        name: Line,
        /// Whose crontab.
        user: Option<Operand> = "root",
        /// The minute field.
        minute: Option<Line> = "*",
        /// The hour field.
        hour: Option<Line> = "*",
        /// The day-of-month field.
        daymonth: Option<Line> = "*",
        /// The month field.
        month: Option<Line> = "*",
        /// The day-of-week field.
        dayweek: Option<Line> = "*",
        /// A comment to go above the job.
        comment: Option<String>,
        /// Keeps the job in the crontab, but disabled.
        commented: bool = false,
        /// What finds the job again when its command changes. By default, the command.
        identifier: Value = Value::Bool(false),
        /// A keyword such as `@reboot`, in place of the time fields.
        special: Limit<String> = None,
    }
}

fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let job = job(&state)?;
    Subject::new("Cron", &state.name, state.user)?.set(machine, |table| table.set_job(job.clone()))
}

fn job(state: &Present) -> Result<Job> {
    let fields = [
        &state.minute,
        &state.hour,
        &state.daymonth,
        &state.month,
        &state.dayweek,
    ];
    if state.name.is_empty() {
        refuse!("`name` must be a command");
    }
    if fields.iter().all(|field| field.as_deref() == Some("*")) {
        state
            .special
            .forbid_blank("special", "the job would run every minute")?;
    }
    Ok(Job {
        schedule: match state.special.text() {
            Some(keyword) => Schedule::special(keyword)?,
            None => Schedule::fields(fields.map(|field| field.as_deref().unwrap_or_default()))?,
        },
        command: state.name.to_string(),
        identifier: identifier(&state.identifier, &state.name)?,
        comment: state.comment.clone(),
        disabled: state.commented,
    })
}

arguments! {
    /// Takes a job out of a user's crontab.
    ///
    /// ```yaml
    /// /usr/local/bin/backup:
    ///   cron.absent:
    ///     - identifier: backup
    /// ```
    struct Absent {
        /// The command.
        name: Line,
        /// Whose crontab.
        user: Option<Operand> = "root",
        /// The job's identifier. By default, the command.
        identifier: Value = Value::Bool(false),
        /// Removes the job only if it has this keyword.
        special: Option<String>,
    }
    ignores ["minute", "hour", "daymonth", "month", "dayweek", "comment", "commented"]
}

fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let identifier = identifier(&state.identifier, &state.name)?;
    let schedule = given(&state.special).map(Schedule::special).transpose()?;
    Subject::new("Cron", &state.name, state.user)?.remove(machine, |table| {
        table.remove_job(&state.name, identifier.as_deref(), schedule.as_ref())
    })
}

arguments! {
    /// Sets a variable in a user's crontab.
    ///
    /// ```yaml
    /// MAILTO:
    ///   cron.env_present:
    ///     - value: ops@example.com
    /// ```
    struct EnvPresent {
        /// The variable.
        name: Word,
        /// Its value.
        value: Line = "",
        /// Whose crontab.
        user: Option<Operand> = "root",
    }
}

fn env_present(machine: &Observe, state: EnvPresent) -> Result<Plan> {
    let EnvPresent { name, value, user } = state;
    if name.contains('=') {
        refuse!("`name` must be the variable alone; give the rest as `value`");
    }
    Subject::new("Cron env", &name, user)?
        .set(machine, |table| Ok(table.set_variable(&name, &value)))
}

arguments! {
    /// Takes a variable out of a user's crontab.
    ///
    /// ```yaml
    /// MAILTO: cron.env_absent
    /// ```
    struct EnvAbsent {
        /// The variable.
        name: Word,
        /// Whose crontab.
        user: Option<Operand> = "root",
    }
}

fn env_absent(machine: &Observe, state: EnvAbsent) -> Result<Plan> {
    let EnvAbsent { name, user } = state;
    Subject::new("Cron env", &name, user)?.remove(machine, |table| table.remove_variable(&name))
}

arguments! {
    /// Replaces a user's whole crontab with a file.
    ///
    /// ```yaml
    /// salt://backup/crontab:
    ///   cron.file:
    ///     - user: backup
    /// ```
    struct File {
        /// The file's URL or path.
        name: String as SourceUrl,
        /// Its checksum, or the URL of a list of checksums.
        source_hash: Option<String> as FileUrl,
        /// The name to look for in that list.
        source_hash_name: Option<String>,
        /// Whose crontab.
        user: Option<Operand> = "root",
        /// The template engine that renders the file.
        template: Option<String> as Language,
        /// Variables for the template.
        _context: Map as Context,
        /// `False` leaves alone a crontab that has anything in it.
        replace: bool = true,
        /// Variables for the template, which `context` overrides.
        _defaults: Map as Defaults,
        /// Lets a file without a job replace a crontab that has some.
        allow_empty: bool = false,
    }
    ignores ["saltenv"]
    lacks ["backup"]
}

impl File {
    fn text(&self, machine: &Observe) -> Result<String> {
        let mut source = Source::new(&self.name).with_hash(self.source_hash.as_deref());
        source.hash_name = self.source_hash_name.clone();
        if source.hash.is_none() && source.location()? == Location::Web {
            return Err(source.unverifiable());
        }
        let mut content = source.open_verified(machine)?;
        if self.template.is_some() {
            content = source.render(machine, content)?;
        }
        let mut text = text_of(&content.bytes(machine)?);
        // cron refuses a last line without its newline.
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text)
    }
}

fn file(machine: &Observe, state: File) -> Result<Plan> {
    let user = owner(state.user.clone())?;
    let preview = format!("Crontab for user {user} is set to be updated");
    let old = observed!(cron::read(machine, &user), "{preview}");
    if !state.replace && !old.trim().is_empty() {
        let comment = format!("User {user} already has a crontab. No changes made");
        return Ok(Plan::unchanged(comment));
    }
    let new = state.text(machine)?;
    if new == old {
        let comment = format!("Crontab for user {user} is in the correct state");
        return Ok(Plan::unchanged(comment));
    }
    if cron::has_jobs(&old) && !cron::has_jobs(&new) && !state.allow_empty {
        refuse!(
            "{} has no job, and would remove all those of {user}. If that is intended, set \
             `allow_empty: True`",
            Source::new(&state.name).shown()
        );
    }
    let diff = diff::unified(&old, &new);
    let preview = Outcome::pending(format!("{preview}\n{diff}"));
    let mut changes = map! {"diff" => diff};
    // Salt reports the owner as well, for any crontab but the caller's own.
    if let Some(owner) = User::by_name(&user).filter(|_| !cron::is_current(&user)) {
        changes.extend([("user", owner.name), ("group", Group::name_of(owner.gid))]);
    }
    Ok(Plan::change(preview, move |machine| {
        cron::install(machine, &user, new)?;
        Ok(
            Outcome::succeeded(format!("Crontab for user {user} was updated"))
                .with_changes(changes),
        )
    }))
}

//! `useradd` and its kin.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::{Creation, Membership, Settings, Tools};
use crate::system::files::bytes_of;
use crate::system::passwd::{Group, User};
use crate::system::process::Command;
use crate::system::{Act, Error, Result};

/// What `userdel` exits with when the user is gone and the home or the mail spool was a problem.
const LEFT_FILES: i32 = 12;

pub struct ShadowTools<'a>(pub &'a Act);

fn option(flag: &str, value: Option<impl ToString>) -> Vec<OsString> {
    let bytes = value.map(|value| OsString::from_vec(bytes_of(&value.to_string())));
    bytes.map_or_else(Vec::new, |value| vec![flag.into(), value])
}

impl ShadowTools<'_> {
    fn run_on(&self, command: Command, name: &str) -> Result<()> {
        command.args(["--", name]).run(self.0).map(drop)
    }

    fn with_settings(&self, program: &str, settings: &Settings) -> Command<'_> {
        let groups = settings.groups.as_ref().map(|all| all.join(","));
        let command = self.0.command(program);
        command
            .args(option("-u", settings.uid))
            .args(option("-g", settings.gid))
            .args(option("-G", groups))
            .args(option("-d", settings.home.as_ref()))
            .args(option("-s", settings.shell.as_ref()))
            .args(option("-c", settings.gecos.as_ref()))
    }
}

impl Tools for ShadowTools<'_> {
    fn add_user(&self, name: &str, settings: &Settings, creation: Creation) -> Result<()> {
        let own_group = creation.own_group.filter(|_| settings.gid.is_none());
        let command = self
            .with_settings("useradd", settings)
            .args(own_group.map(|wanted| if wanted { "-U" } else { "-N" }))
            .arg(if creation.make_home { "-m" } else { "-M" })
            .args(creation.system.then_some("-r"))
            .args((creation.share_uid && settings.uid.is_some()).then_some("-o"))
            .args(creation.skip_login_records.then_some("-l"));
        self.run_on(command, name)
    }

    fn change_user(&self, user: &User, settings: &Settings) -> Result<()> {
        let command = self.with_settings("usermod", settings);
        self.run_on(command.args(settings.move_home.then_some("-m")), &user.name)
    }

    fn remove_user(&self, user: &User, purge: bool, force: bool) -> Result<()> {
        let command = self.0.command("userdel").args(purge.then_some("-r"));
        match self.run_on(command.args(force.then_some("-f")), &user.name) {
            Err(Error::Command {
                code: LEFT_FILES, ..
            }) if !user.home.exists() => Ok(()),
            removed => removed,
        }
    }

    fn add_group(&self, name: &str, gid: Option<u32>, system: bool, share_gid: bool) -> Result<()> {
        let command = self.0.command("groupadd").args(option("-g", gid));
        let command = command.args((share_gid && gid.is_some()).then_some("-o"));
        self.run_on(command.args(system.then_some("-r")), name)
    }

    fn renumber_group(&self, group: &Group, gid: u32, share_gid: bool) -> Result<()> {
        let command = self.0.command("groupmod").args(option("-g", Some(gid)));
        self.run_on(command.args(share_gid.then_some("-o")), &group.name)
    }

    fn change_members(&self, group: &str, change: Membership) -> Result<()> {
        let arguments = match change {
            Membership::Add(name) => option("-a", Some(name)),
            Membership::Remove(name) => option("-d", Some(name)),
            Membership::Only(names) => option("-M", Some(names.join(","))),
        };
        self.run_on(self.0.command("gpasswd").args(arguments), group)
    }

    fn remove_group(&self, group: &Group) -> Result<()> {
        self.run_on(self.0.command("groupdel"), &group.name)
    }
}

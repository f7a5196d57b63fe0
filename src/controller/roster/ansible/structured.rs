//! The forms of an inventory that are data: YAML, a script's JSON, and the files of variables.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{Error, Inventory};
use crate::config::{expand_glob, shown, text};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value, json};

impl Inventory {
    pub(super) fn add_yaml(&mut self, groups: &Map) -> Result<(), Error> {
        for (name, body) in groups {
            let name = name.to_string();
            let body = mapping(Some(body), &name)?;
            let part = |key| mapping(body.get(key), &format!("{name}: {key}"));
            let is_known =
                |key: &&Value| matches!(key.as_str(), Some("hosts" | "vars" | "children"));
            if let Some(key) = body.keys().find(|key| !is_known(key)) {
                return Err(Error::GroupKey(name, key.clone()));
            }
            let children = part("children")?;
            self.group(&name).variables.extend(part("vars")?);
            self.group(&name)
                .children
                .extend(children.keys().map(Value::to_string));
            for (host, variables) in &part("hosts")? {
                let host = host.to_string();
                self.add_hosts(&name, &host, mapping(Some(variables), &host)?)?;
            }
            self.add_yaml(&children)?;
        }
        Ok(())
    }

    pub(super) fn add_script(&mut self, script: &Path) -> Result<(), Error> {
        let mut groups = run(script, &["--list"])?;
        let meta = groups.remove("_meta");
        for (name, body) in &groups {
            let name = name.to_string();
            let texts = |list: Option<&Value>| {
                let items = list.into_iter().flat_map(Value::as_items);
                Vec::from_iter(items.map(Value::to_string))
            };
            // A group may be just the list of its hosts.
            let hosts = texts(body.as_list().map_or(body.get("hosts"), |_| Some(body)));
            self.hosts
                .extend(hosts.iter().map(|host| (host.clone(), Map::new())));
            let group = self.group(&name);
            group.hosts.extend(hosts);
            group.children.extend(texts(body.get("children")));
            group.variables = mapping(body.get("vars"), &format!("{name}: vars"))?;
        }
        for (host, variables) in &mut self.hosts {
            *variables = match meta.as_ref().and_then(|meta| meta.get("hostvars")) {
                Some(all) => mapping(all.get(host), host)?,
                None => run(script, &["--host", host])?,
            };
        }
        Ok(())
    }

    /// Lays `group_vars` and `host_vars`, from beside the inventory, over what it says.
    pub(super) fn add_variable_files(
        &mut self,
        folder: &Path,
        skips_vaults: bool,
    ) -> Result<(), Diagnostic> {
        self.group("all");
        let of_groups = folder.join("group_vars");
        for (name, group) in &mut self.groups {
            read_variables(&of_groups, name, &mut group.variables, skips_vaults)?;
        }
        for (name, variables) in &mut self.hosts {
            read_variables(&folder.join("host_vars"), name, variables, skips_vaults)?;
        }
        Ok(())
    }
}

fn read_variables(
    folder: &Path,
    name: &str,
    variables: &mut Map,
    skips_vaults: bool,
) -> Result<(), Diagnostic> {
    if name.contains('/') || !folder.is_dir() {
        return Ok(());
    }
    let files = ["", ".yml", ".yaml", ".json"].map(|ending| folder.join(format!("{name}{ending}")));
    let files = files
        .into_iter()
        .chain(expand_glob(&folder.join(name).join("*")));
    for file in files.filter(|file| file.is_file()) {
        let text = text::read(&file, &shown(&file))?;
        if text.starts_with("$ANSIBLE_VAULT") {
            if !skips_vaults {
                let cause =
                    "salina cannot open an Ansible vault, and it may say how to reach a host";
                let hint = "if it does not, set `roster_skip_vaults: True` in the master file";
                let fault = Diagnostic::cannot("read", shown(&file), cause);
                return Err(fault.hint(hint.to_owned()));
            }
            continue;
        }
        variables.extend(text::yaml_mapping(&text, &shown(&file))?);
    }
    Ok(())
}

fn mapping(value: Option<&Value>, what: &str) -> Result<Map, Error> {
    let mapping = value.cloned().unwrap_or_default().into_mapping();
    mapping.map_err(|kind| Error::NotMapping(what.into(), kind))
}

fn run(script: &Path, arguments: &[&str]) -> Result<Map, Error> {
    let mut command = Command::new(Path::new(".").join(script));
    let output = command.args(arguments).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(Error::Failed(output));
    }
    let answer = json::load_bytes(&output.stdout)?;
    mapping(Some(&answer), &arguments.join(" "))
}

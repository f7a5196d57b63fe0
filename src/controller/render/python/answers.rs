//! The answers to what a worker asks. A host's worker gets no credential, and none of the plug-ins
//! that are only for the controller.

use std::rc::Rc;

use super::Placement;
use crate::config::roots_as_map;
use crate::map;
use crate::modules::states;
use crate::plugins::{Index, LIBRARIES, Salt, TreeFile, View};
use crate::protocol::CallError;
use crate::protocol::python::{Ask, Kind, Store};
use crate::render::object::{Dict, Object, Origin};
use crate::render::{Session, Stage};
use crate::value::{Map, Value, yaml};

/// How much of the plug-ins' source comes with the setup. The rest is asked for by file.
const SETUP_BYTES: usize = 512 << 10;

/// A minion's settings that Salt's modules read without a default of their own.
const MINION_DEFAULTS: &str = "{__role: minion, backup_mode: '', conf_file: /etc/salt/minion, config_dir: /etc/salt, \
    features: {}, file_buffer_size: 262144, file_roots: {base: []}, fips_mode: false, gpg_decrypt_must_succeed: true, \
    master: salt, optimization_order: [0, 1, 2], pki_dir: /etc/salt/pki/minion, providers: {}, \
    renderer: jinja|yaml, renderer_blacklist: [], renderer_whitelist: [], root_dir: /, user: root}";

impl Session {
    /// For all but [`Ask::Call`], which the caller has to vet or to trace.
    pub fn answer_python(&self, ask: Ask, is_for_host: bool) -> Result<Value, CallError> {
        let plugins = self.plugins();
        Ok(match ask {
            Ask::Setup => self.setup(is_for_host)?.into(),
            Ask::Locate { kind, module } => self.locate(kind, &module, is_for_host)?.into(),
            Ask::TreeFile(path) => {
                let for_controller = || (!is_for_host).then(|| self.view(true));
                let of_kind = |(kind, _)| {
                    Some((
                        kind,
                        self.worker_view(kind, is_for_host)
                            .or_else(for_controller)?,
                    ))
                };
                let views = Kind::ALL
                    .into_iter()
                    .filter(|(_, folder)| path.starts_with(&format!("{folder}/")))
                    .filter_map(of_kind);
                let mut indexes = views.flat_map(|(kind, view)| {
                    [
                        plugins.of_tree(&view, kind),
                        plugins.of_other_branches(&view, kind),
                    ]
                });
                let found = indexes.find_map(|index| Some(index.files.get(&path)?.bytes.clone()));
                Value::Bytes(
                    found
                        .ok_or_else(|| CallError::Failed(format!("there is no plug-in {path}")))?,
                )
            }
            Ask::Installation => plugins.salt().map(Salt::describe).into(),
            Ask::Library { module, held } => {
                let batch = plugins
                    .salt()
                    .map(|salt| salt.batch(&module, &held))
                    .transpose();
                let batch = batch.map_err(|error| {
                    CallError::Failed(format!("cannot read Salt's `{module}`: {error}"))
                })?;
                batch.unwrap_or_default().into()
            }
            Ask::Entries { store, key } => self.entries(store, key, is_for_host)?.into(),
            Ask::Store { store, key, value } => {
                match value {
                    Some(value) => self
                        .store(store)
                        .insert(key, Origin::Session.convert(&value))?,
                    None => drop(self.store(store).remove(&key.into())?),
                }
                Value::Null
            }
            Ask::Call { function, .. } => return Err(CallError::Unknown(function)),
        })
    }

    fn store(&self, store: Store) -> Rc<Dict> {
        match store {
            Store::Pillar => self.pillar_dict(),
            Store::Grains => self.grain_dict(),
        }
    }

    /// A pillar's grains go one by one, since each that is read is a claim.
    fn entries(
        &self,
        store: Store,
        key: Option<Value>,
        is_for_host: bool,
    ) -> Result<Map, CallError> {
        let dict = self.store(store);
        let mut entries = match key.map(Object::from) {
            None => dict.entries()?,
            Some(key) => Vec::from_iter(dict.get(&key)?.map(|value| (key, value))),
        };
        if is_for_host && store == Store::Grains {
            entries = dict.known_entries();
        }
        let data = |(key, value): (Object, Object)| key.to_value().ok().zip(value.to_value().ok());
        let mut entries = Map::from_iter(entries.into_iter().filter_map(data));
        if is_for_host && store == Store::Pillar && self.config().opts.is_set("pillar_opts") {
            entries.remove("master");
        }
        Ok(entries)
    }

    /// `None` for a kind that this worker must not load.
    fn worker_view(&self, kind: Kind, is_for_host: bool) -> Option<View> {
        match (kind, self.placement()) {
            _ if is_for_host => kind.runs_on_hosts().then(|| self.view(false)),
            (Kind::Modules, Placement::Proxy) => Some(self.view(false)),
            (Kind::Modules, Placement::Host | Placement::Nowhere) => None,
            _ => Some(self.view(true)),
        }
    }

    fn setup(&self, is_for_host: bool) -> Result<Map, CallError> {
        let (mut files, mut near, mut room) = (Map::new(), Map::new(), SETUP_BYTES);
        for (kind, folder) in Kind::ALL {
            let Some(view) = self.worker_view(kind, is_for_host) else {
                continue;
            };
            let index = self.plugins().of_tree(&view, kind);
            index
                .fault
                .as_ref()
                .map_or(Ok(()), |fault| Err(CallError::failed(fault)))?;
            files.extend(files_of(&index, is_for_host, &mut room));
            near.insert(folder, index.all_candidates());
        }
        let reactions = states::all().filter(|state| state.on_watch.is_some());
        let reactions = reactions
            .filter_map(|state| Some(format!("{}.mod_watch", state.name.split_once('.')?.0)));
        let own_states = states::all()
            .map(|state| state.name.to_owned())
            .chain(reactions);
        let mut opts = yaml::load(MINION_DEFAULTS)
            .unwrap_or_default()
            .into_mapping()
            .unwrap_or_default();
        opts.extend(match is_for_host {
            true => self.settings_for_host(),
            false => self.plain_opts(),
        });
        let machine = match is_for_host {
            true => crate::matcher::Subject::id(self),
            false => "the controller".into(),
        };
        let log_level = [50, 40, 30, 20, 10, 5][log::max_level() as usize];
        let mut setup = map! {
            "files" => files, "near" => near, "opts" => opts, "machine" => machine, "log_level" => log_level,
            "functions" => self.python_outside().map(|outside| outside.own_functions()).unwrap_or_default(),
            "states" => Map::from_iter(own_states.map(|name| (name, true))),
            "libraries" => Value::from_iter(LIBRARIES.split_whitespace()),
        };
        if !is_for_host {
            setup.insert("cache", self.config().cache_dir.join("python").as_path());
            setup.insert(
                "readable",
                self.is_guarded().then(|| self.readable_folders()),
            );
        }
        Ok(setup)
    }

    /// Those of the tree.
    fn readable_folders(&self) -> Value {
        let config = self.config();
        let roots = [&config.file_roots, &config.pillar_roots].map(roots_as_map);
        let mut folders = Vec::from_iter(
            roots
                .iter()
                .flat_map(|roots| roots.values())
                .flat_map(Value::as_items)
                .cloned(),
        );
        for (kind, _) in Kind::ALL {
            let index = self.plugins().of_tree(&self.view(true), kind);
            let places = index
                .files
                .values()
                .filter_map(|it| it.file.location().ok()?.ancestors().nth(2));
            folders.extend(places.map(Value::from));
        }
        folders.dedup();
        Value::List(folders)
    }

    fn locate(&self, kind: Kind, module: &str, is_for_host: bool) -> Result<Map, CallError> {
        let plugins = self.plugins();
        let view = self.worker_view(kind, is_for_host);
        let mut candidates = Vec::from_iter(
            view.iter()
                .flat_map(|view| plugins.last_resorts(view, kind, module)),
        );
        let mut elsewhere = Vec::new();
        if kind == Kind::Modules
            && !is_for_host
            && self.stage() == Stage::States
            && self.placement() != Placement::Controller
        {
            candidates.retain(|plug_in| plug_in.path.is_some());
            let (hosts, tree) = (self.view(false), plugins.of_tree(&self.view(false), kind));
            for plug_in in tree
                .candidates(module)
                .iter()
                .chain(&plugins.last_resorts(&hosts, kind, module))
            {
                let is_on_host = |name: &&String| {
                    self.plug_in(&format!("{module}.{name}"), false)
                        .is_some_and(|it| it.is_on_host)
                };
                elsewhere.extend(plug_in.function_names().iter().filter(is_on_host).cloned());
            }
        }
        let has = |of_tree| {
            candidates
                .iter()
                .any(|plug_in| plug_in.path.is_some() == of_tree)
        };
        let others = view
            .filter(|_| has(true))
            .map(|view| plugins.of_other_branches(&view, kind));
        Ok(map! {
            "files" => others.map(|index| files_of(&index, is_for_host, &mut 0)).unwrap_or_default(),
            "installation" => plugins.salt().filter(|_| has(false)).map(Salt::describe),
            "candidates" => Value::from_iter(candidates.iter().map(|it| it.as_candidate())),
            "elsewhere" => elsewhere,
        })
    }
}

/// With their source, as far as there is `room`.
fn files_of(index: &Index, is_for_host: bool, room: &mut usize) -> Map {
    let describe = |(path, TreeFile { file, bytes }): (&String, &TreeFile)| {
        let source = room.checked_sub(bytes.len()).map(|left| {
            *room = left;
            Value::Bytes(bytes.clone())
        });
        let location = file.location().ok().filter(|_| !is_for_host);
        (
            path.clone(),
            Value::List(vec![(&file.shown).into(), location.into(), source.into()]),
        )
    };
    index.files.iter().map(describe).collect()
}

//! `salina bundle`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use super::{Exit, Invocation, Stop};
use crate::calls::states::StateJob;
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, counted};
use crate::jobs::Selection;
use crate::report::terminal;
use crate::secrets::Masker;
use crate::system::files::folder_of;
use crate::visit::{Job, portable};

impl Invocation<'_> {
    pub(super) fn bundle(&self, selection: &Selection, call: Call) -> Result<Exit, Stop> {
        let flags = &self.flags.ci;
        let path = flags
            .bundle_file
            .as_ref()
            .ok_or_else(|| Stop::usage("write `salina bundle HOST [SLS] -o FILE`"))?;
        let given = self.assumed_grains()?;
        let selected = self.project()?.select_by_cache(selection)?;
        let [target] = &selected.targets[..] else {
            return Err(Stop::usage(format!(
                "a bundle is for one host, and the target matches {}",
                selected.targets.len()
            )));
        };
        let (trees, name) = (&selected.trees, "state.apply");
        let as_job = Job::Function {
            name: name.into(),
            call: call.clone(),
        };
        as_job.check(trees).map_err(Stop::usage)?;
        as_job.remember_secrets(&trees.pillars.secret_keys);
        let job = &StateJob::parse(name, call)?.ok_or_else(|| Stop::error("it has no states"))?;

        let unwritable = |error| Diagnostic::cannot("write", path.display(), error);
        let mut private = tempfile::Builder::new();
        let file = private
            .permissions(Permissions::from_mode(0o700))
            .tempfile_in(folder_of(path));
        let mut file = file.map_err(unwritable)?;
        let runner_folder = &self
            .flags
            .connection
            .transport_options(&self.config)
            .runner_folder;
        let request = portable::Request {
            trees,
            target,
            given: &given,
            job,
            runner_folder,
        };
        let states = request.write(&mut file).map_err(|failure| {
            let lines = failure
                .messages()
                .into_iter()
                .map(|message| format!("{}: {message}", target.id));
            Stop::error(Masker::new().text(&Vec::from_iter(lines).join("\nsalina: ")))
        })?;
        file.persist(path)
            .map_err(|failed| unwritable(failed.error))?;
        terminal::say(&format!(
            "{} holds {} of {}, and their secrets",
            path.display(),
            counted(states, "state"),
            target.id
        ));
        Ok(Exit::Success)
    }
}

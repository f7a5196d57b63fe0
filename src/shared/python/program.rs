//! The worker's source, which both programs carry.

macro_rules! files {
    ($($path:literal)+) => { &[$(($path, include_str!(concat!("worker/", $path)))),+] };
}

pub const BOOT: &str = include_str!("worker/boot.py");

const FILES: &[(&str, &str)] = files!(
    "salina/__init__.py"
    "salina/dunders.py"
    "salina/failures.py"
    "salina/functions.py"
    "salina/guard.py"
    "salina/imports.py"
    "salina/library.py"
    "salina/link.py"
    "salina/loader.py"
    "salina/logs.py"
    "salina/own.py"
    "salina/pyobjects.py"
    "salina/rendering.py"
    "salina/serving.py"
    "salina/signatures.py"
    "salina/stand_ins.py"
    "salina/states.py"
    "salina/wire.py"
    "salina_embedded.py"
    "salt/__init__.py"
    "salt/_compat.py"
    "salt/exceptions.py"
    "salt/loader/__init__.py"
    "salt/loader/context.py"
    "salt/modules/__init__.py"
    "salt/modules/cmdmod.py"
    "salt/serializers/__init__.py"
    "salt/serializers/yaml.py"
    "salt/utils/__init__.py"
    "salt/utils/args.py"
    "salt/utils/decorators/__init__.py"
    "salt/utils/dictupdate.py"
    "salt/utils/files.py"
    "salt/utils/http.py"
    "salt/utils/json.py"
    "salt/utils/network.py"
    "salt/utils/odict.py"
    "salt/utils/path.py"
    "salt/utils/platform.py"
    "salt/utils/stringutils.py"
    "salt/utils/yaml.py"
);

/// Whether the worker has a module of its own for one of Salt's, such as `salt.utils.files`.
pub fn stands_in_for(module: &str) -> bool {
    let stem = module.replace('.', "/");
    FILES
        .iter()
        .any(|(path, _)| matches!(path.strip_prefix(&stem), Some(".py" | "/__init__.py")))
}

/// What `boot.py` reads from standard input.
pub fn sources() -> String {
    let parts = Vec::from_iter(FILES.iter().flat_map(|(path, text)| [*path, *text]));
    let joined = parts.join("\0");
    format!("{}\n{joined}", joined.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_worker_is_listed() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/shared/python/worker/");
        let found = walkdir::WalkDir::new(folder).into_iter().flatten();
        let mut found =
            Vec::from_iter(found.map(|it| it.path().display().to_string().replace(folder, "")));
        found.retain(|path| path.ends_with(".py") && path != "boot.py");
        found.sort();
        assert_eq!(
            found,
            Vec::from_iter(super::FILES.iter().map(|(path, _)| *path))
        );
    }
}

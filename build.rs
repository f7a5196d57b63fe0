//! Builds the runner's editions from this same package and embeds them in the controller, compressed.
//!
//! `SALINA_RUNNER_TARGETS`, a comma-separated list of Rust targets, names the runners to embed.
//! Without it, the build embeds one for each Linux processor that the toolchain can link for.

use std::env;
use std::error::Error;
use std::fs;
use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use flate2::Compression;
use flate2::read::GzEncoder;
use lzma_rust2::{LzmaOptions, LzmaWriter};
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const RUNNER_SOURCES: &[&str] = &["Cargo.lock", "Cargo.toml", "src/runner", "src/shared"];

/// From the smallest to the largest.
const EDITIONS: [&str; 3] = ["salina-runner-light", "salina-runner-core", "salina-runner"];

const MUSL_TARGETS: &[&str] = &[
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-musl",
    "armv7-unknown-linux-musleabihf",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed=SALINA_RUNNER_TARGETS");
    for source in RUNNER_SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut table = String::from("&[\n");
    for target in targets()? {
        let folder = build_runners(&target, &out_dir)?;
        let mut programs = Vec::new();
        for edition in EDITIONS {
            programs.push(fs::read(folder.join(edition))?);
        }
        let embed = |at: usize| {
            let stem = out_dir.join(format!("{}-{target}", EDITIONS[at]));
            embed(&programs[at], programs[..at].last(), &stem)
        };
        let editions = thread::scope(|scope| {
            let threads = [0, 1, 2].map(|at| scope.spawn(move || embed(at)));
            let ended = threads.map(|thread| thread.join().expect("packing does not panic"));
            ended.into_iter().collect::<Result<String>>()
        })?;
        table += &format!("({:?}, [{editions}]),\n", processor(&target));
    }
    fs::write(out_dir.join("runners.rs"), table + "]")?;
    Ok(())
}

/// Writes the program's packed forms, and gives the Rust text that includes them.
fn embed(program: &[u8], smaller: Option<&Vec<u8>>, stem: &Path) -> Result<String> {
    let (gzip, delta) = (
        stem.with_added_extension("gz"),
        stem.with_added_extension("delta"),
    );
    fs::write(&gzip, compress(program)?)?;
    let from_smaller = smaller.map(|base| delta_from(base, program)).transpose()?;
    fs::write(&delta, from_smaller.unwrap_or_default())?;
    Ok(format!(
        "Embedded {{ sha256: {:?}, size: {}, gzip: include_bytes!({gzip:?}), delta: include_bytes!({delta:?}) }},",
        hex::encode(Sha256::digest(program)),
        program.len(),
    ))
}

fn processor(target: &str) -> &str {
    target.split('-').next().unwrap_or(target)
}

fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

fn targets() -> Result<Vec<String>> {
    if let Ok(list) = env::var("SALINA_RUNNER_TARGETS") {
        let named = list.split(',').map(str::trim);
        return Ok(named.filter(|t| !t.is_empty()).map(String::from).collect());
    }
    let installed = MUSL_TARGETS.iter().filter(|target| is_installed(target));
    let mut targets: Vec<String> = installed.map(|target| target.to_string()).collect();
    let own = env::var("TARGET")?;
    if own.contains("-linux-") && !targets.iter().any(|t| processor(t) == processor(&own)) {
        targets.push(own);
    }
    if targets.is_empty() {
        println!(
            "cargo::warning=no Linux target is installed, so salina embeds no runner: \
             run `rustup target add x86_64-unknown-linux-musl` and build again"
        );
    }
    Ok(targets)
}

fn is_installed(target: &str) -> bool {
    Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--print", "target-libdir", "--target", target])
        .output()
        .is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

/// Gives the folder that holds them.
fn build_runners(target: &str, out_dir: &Path) -> Result<PathBuf> {
    let profile = if is_release() { "runner" } else { "runner-dev" };
    // OUT_DIR differs between `build`, `check` and `clippy`; the folder above them is shared, so
    // the runner is built once for all three.
    let target_dir = match out_dir.ancestors().nth(2) {
        Some(shared) if shared.ends_with("build") => shared.join("salina-runner"),
        _ => out_dir.join("target"),
    };
    let mut flags = vec!["-Ctarget-feature=+crt-static"];
    if target.contains("musl") {
        // Rust ships this linker and musl's objects, so no cross toolchain is needed.
        flags.push("-Clinker=rust-lld");
    }

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args(["build", "--bins", "--no-default-features"])
        .args(["--features", "runner", "--profile", profile])
        .args(["--target", target, "--target-dir"])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_FEATURE_") {
            cargo.env_remove(name);
        }
    }
    if !cargo.status()?.success() {
        return Err(format!("the runner for {target} did not build").into());
    }
    Ok(target_dir.join(target).join(profile))
}

fn compress(program: &[u8]) -> Result<Vec<u8>> {
    let mut gzip = Vec::new();
    if is_release() {
        // A few percent smaller than zlib's best. More iterations gain next to nothing.
        let options = zopfli::Options {
            iteration_count: 3.try_into()?,
            ..Default::default()
        };
        zopfli::compress(options, zopfli::Format::Gzip, program, &mut gzip)?;
    } else {
        GzEncoder::new(program, Compression::fast()).read_to_end(&mut gzip)?;
    }
    Ok(gzip)
}

/// What src/shared/runner/grow.rs reads.
fn delta_from(base: &[u8], program: &[u8]) -> Result<Vec<u8>> {
    let mut options = LzmaOptions::with_preset(if is_release() { 9 } else { 0 });
    options.dict_size = (base.len() + program.len()).try_into()?;
    options.preset_dict = Some(base.to_vec());
    let mut encoder = LzmaWriter::new_no_header(vec![options.get_props()], &options, false)?;
    encoder.write_all(program)?;
    Ok(encoder.finish()?)
}

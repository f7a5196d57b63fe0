//! Archives that are hostile, damaged or new.

use std::io::Write;
use std::os::unix::fs::symlink;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};
use tar::EntryType::{self, Link, Regular, Symlink};

use super::{apply, assert_fails, converge, names_in};
use crate::project::Project;

/// Each member is its kind, its name, and its content or target. No name is checked.
pub fn tar(members: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, text) in members {
        let (content, target) = if kind == Regular {
            (text, "")
        } else {
            ("", text)
        };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(names: &[&str]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in names {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn extraction(source: &str) -> Value {
    json!({"name": "@DIR@/deep/out", "source": format!("salt://{source}"), "enforce_toplevel": false})
}

#[test]
fn no_member_escapes_and_nothing_of_a_bad_archive_is_unpacked() {
    let project = Project::local();
    project
        .write("deep/outside/secret", "old")
        .write("deep/out/kept", "old");
    symlink("../outside", project.path("deep/out/planted")).unwrap();
    let good = (Regular, "kept", "new");
    let link = (Symlink, "link", "../outside");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar(&[good, (Regular, "more", "x")]))
        .unwrap();
    let mut truncated = gzip.finish().unwrap();
    truncated.truncate(truncated.len() - 6);
    let archives = [
        (
            "dots.tar",
            tar(&[good, (Regular, "a/../../outside/secret", "new")]),
            "would escape",
        ),
        (
            "link.tar",
            tar(&[good, link, (Regular, "./link/secret", "new")]),
            "behind a symlink",
        ),
        (
            "hard.tar",
            tar(&[good, (Link, "hard", "../outside/secret")]),
            "would escape",
        ),
        (
            "both.tar",
            tar(&[good, link, (Link, "hard", "link/secret")]),
            "behind a symlink",
        ),
        (
            "planted.tar",
            tar(&[good, (Regular, "planted/new", "new")]),
            "out of",
        ),
        (
            "dots.zip",
            zip(&["kept", "../outside/secret"]),
            "would escape",
        ),
        ("short.tgz", truncated, "cannot read the archive"),
        (
            "text.tar",
            b"<html>Not found</html>".repeat(50),
            "cannot read the archive",
        ),
    ];
    let states = archives.each_ref().map(|(name, bytes, _)| {
        project.write_bytes(&format!("states/{name}"), bytes);
        (*name, "archive.extracted", extraction(name))
    });
    let run = apply(&project, &states, &[]);
    for (name, _, words) in archives {
        assert_fails(&run, name, words);
    }
    assert_eq!(names_in(&project, "deep/out"), ["kept", "planted"]);
    assert_eq!(names_in(&project, "deep/outside"), ["secret"]);
    assert_eq!(
        [
            project.read("deep/out/kept"),
            project.read("deep/outside/secret")
        ],
        ["old"; 2]
    );
}

#[test]
fn zstd_in_several_frames_with_absolute_names_and_hard_links() {
    let project = Project::local();
    let plain = tar(&[(Regular, "/app/a", "text"), (Link, "app/b", "/app/a")]);
    let frames = plain
        .chunks(700)
        .flat_map(|part| compress_to_vec(part, CompressionLevel::Fastest));
    project.write_bytes("states/app.tar.zst", &frames.collect::<Vec<_>>());
    converge(
        &project,
        &[("app", "archive.extracted", extraction("app.tar.zst"))],
    );
    assert_eq!(project.read("deep/out/app/b"), "text");
}

#[test]
fn a_changed_archive_is_unpacked_again_only_on_request() {
    let project = Project::local();
    let mut arguments = extraction("app.tar");
    let mut release = |text: &str, updates: bool| {
        project.write_bytes("states/app.tar", &tar(&[(Regular, "version", text)]));
        arguments["source_hash_update"] = updates.into();
        apply(
            &project,
            &[("app", "archive.extracted", arguments.clone())],
            &[],
        )
        .exits(0);
        project.read("deep/out/version")
    };
    assert_eq!(release("1", false), "1");
    assert_eq!(release("2", true), "2");
    assert_eq!(release("3", false), "2");
}

#[test]
fn what_an_option_leaves_out_is_not_missing() {
    let project = Project::local();
    project.write_bytes(
        "states/app.tar",
        &tar(&[(Regular, "app/a", ""), (Regular, "app/b", "")]),
    );
    let mut arguments = extraction("app.tar");
    arguments["options"] = "--strip-components 1 --exclude=b".into();
    converge(&project, &[("app", "archive.extracted", arguments)]);
    assert_eq!(names_in(&project, "deep/out"), ["a"]);
}

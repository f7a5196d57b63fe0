//! Filters that look at a machine. They call functions, and so see the machine that those see.

use super::CallingTable;
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Object};

pub const FILTERS: CallingTable = &[
    ("dns_check", resolve),
    ("file_hashsum", |session, path, mut args| {
        let algorithm = args.take("form").or("sha256");
        session.invoke("file.get_hash", Args::of([path.clone(), algorithm]))
    }),
    ("get_uid", user_id),
    ("http_query", |session, url, mut args| {
        args.positional.insert(0, url.clone());
        session.invoke("http.query", args)
    }),
    ("is_bin_file", |session, path, _| {
        Ok((is_text(session, path)? == Some(false)).into())
    }),
    ("is_empty", is_empty),
    ("is_text_file", |session, path, _| {
        Ok((is_text(session, path)? == Some(true)).into())
    }),
    ("list_files", |session, folder, _| {
        ask(session, "file.find", folder)
    }),
    ("which", |session, program, _| {
        ask(session, "cmd.which", program)
    }),
];

fn ask(session: &Session, function: &str, about: &Object) -> Result<Object> {
    session.invoke(function, Args::of([about.clone()]))
}

fn user_id(session: &Session, user: &Object, _: Args) -> Result<Object> {
    Ok(ask(session, "file.user_to_uid", user)?.as_int().into())
}

fn is_empty(session: &Session, path: &Object, _: Args) -> Result<Object> {
    if !ask(session, "file.file_exists", path)?.is_true()? {
        return Ok(false.into());
    }
    let size = ask(session, "file.stats", path)?.dict()?.field("size")?;
    Ok(size.unwrap_or_default().equals(&0.into())?.into())
}

/// `None` if there is no such file.
fn is_text(session: &Session, path: &Object) -> Result<Option<bool>> {
    if !ask(session, "file.file_exists", path)?.is_true()? {
        return Ok(None);
    }
    let content = session.invoke("file.read", Args::of([path.clone(), true.into()]))?;
    Ok(Some(
        str::from_utf8(content.bytes()?).is_ok_and(|text| !text.contains('\0')),
    ))
}

/// Unlike Salt's, this does not try to connect to the address.
fn resolve(session: &Session, name: &Object, args: Args) -> Result<Object> {
    let [_port, _safe, ipv6] = args.bind(["port", "safe", "ipv6"])?;
    let function = if ipv6.flag()? {
        "dnsutil.AAAA"
    } else {
        "dnsutil.A"
    };
    match ask(session, function, name)?
        .as_list()
        .and_then(|addresses| addresses.get(0))
    {
        Some(address) => super::apply(session, "ipwrap", &address, Args::default()),
        None => fail!("`{}` has no address", name.text()?),
    }
}

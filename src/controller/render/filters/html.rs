//! Filters for HTML and URLs.

use percent_encoding::percent_encode;

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::methods::is_space;
use crate::render::object::{Args, Object};
use crate::system::http::{IN_PATH, IN_QUERY};

pub const FILTERS: Table = &[
    ("e", escape),
    ("escape", escape),
    ("forceescape", escape),
    ("striptags", strip_tags),
    ("urlencode", encode_url),
    ("urlize", link_urls),
    ("xmlattr", attributes),
];

const ENTITIES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("'", "&#39;"),
    ("\"", "&#34;"),
];

fn escaped(text: &str) -> String {
    ENTITIES.iter().fold(text.into(), |text, (plain, entity)| {
        text.replace(plain, entity)
    })
}

fn escape(text: &Object, _: Args) -> Result<Object> {
    Ok(escaped(&text.text()?).into())
}

fn without(mut text: &str, open: &str, close: &str) -> String {
    let mut kept = String::new();
    while let Some((before, inside)) = text.split_once(open)
        && let Some((_, after)) = inside.split_once(close)
    {
        kept.push_str(before);
        text = after;
    }
    kept + text
}

fn strip_tags(html: &Object, _: Args) -> Result<Object> {
    let text = without(&without(&html.text()?, "<!--", "-->"), "<", ">");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = text.replace("&quot;", "\"").replace("&nbsp;", "\u{a0}");
    Ok(ENTITIES
        .iter()
        .rev()
        .fold(text, |text, (plain, entity)| text.replace(entity, plain))
        .into())
}

fn encode_url(value: &Object, _: Args) -> Result<Object> {
    let encode = |part: &Object, set| Ok(percent_encode(part.text()?.as_bytes(), set).to_string());
    let pairs = match value {
        Object::Dict(dict) => dict.pairs()?,
        Object::Sequence(pairs) => pairs.to_vec(),
        other => return encode(other, IN_PATH).map(Object::from),
    };
    let mut query = Vec::new();
    for pair in pairs {
        let [name, value] = pair.unpack()?;
        let field = format!("{}={}", encode(&name, IN_QUERY)?, encode(&value, IN_QUERY)?);
        limits::spend_text(field.len())?;
        query.push(field.replace("%20", "+"));
    }
    Ok(query.join("&").into())
}

fn attributes(mapping: &Object, args: Args) -> Result<Object> {
    let [leading_space] = args.bind(["autospace"])?;
    let mut text = String::new();
    for (name, value) in mapping.dict()?.entries()? {
        let name = name.string()?;
        if name.contains(|c| is_space(c) || "/>=".contains(c)) {
            fail!("`{name}` cannot be the name of an attribute");
        }
        if !value.is_none() && !value.is_undefined() {
            text += &format!(" {}=\"{}\"", escaped(name), escaped(&value.text()?));
            limits::check_text(text.len())?;
        }
    }
    Ok(if leading_space.flag_or(true)? {
        &text
    } else {
        text.trim_start()
    }
    .into())
}

fn link_urls(text: &Object, args: Args) -> Result<Object> {
    let [longest, no_follow, target, relation] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel"])?;
    let mut relations: Vec<&str> = relation.string_or("")?.split_whitespace().collect();
    relations.extend(
        no_follow
            .flag()?
            .then_some("nofollow")
            .into_iter()
            .chain(["noopener"]),
    );
    relations.sort_unstable();
    relations.dedup();
    let target = target
        .optional_string()?
        .map(|target| format!(" target=\"{}\"", escaped(target)));
    let extra = format!(
        " rel=\"{}\"{}",
        escaped(&relations.join(" ")),
        target.unwrap_or_default()
    );
    let longest = longest.size_or(usize::MAX)?;
    let mut linked = String::new();
    for word in escaped(&text.text()?).split_inclusive(is_space) {
        let url = word
            .trim_start_matches('(')
            .trim_end_matches(|c| is_space(c) || ".,)".contains(c));
        let cut: String = url.chars().take(longest).collect();
        let shown = if cut.len() < url.len() {
            cut + "..."
        } else {
            cut
        };
        let link = match url.split_once('@') {
            _ if url.starts_with("http://") || url.starts_with("https://") => {
                format!("<a href=\"{url}\"{extra}>{shown}</a>")
            }
            _ if url.starts_with("www.") => format!("<a href=\"https://{url}\"{extra}>{shown}</a>"),
            Some((user, domain))
                if !user.is_empty() && domain.contains('.') && !url.contains(':') =>
            {
                format!("<a href=\"mailto:{url}\">{url}</a>")
            }
            _ => url.into(),
        };
        linked += &word.replacen(url, &link, 1);
        limits::check_text(linked.len())?;
    }
    Ok(linked.into())
}

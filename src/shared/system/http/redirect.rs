//! From one request to the next. Both clients make single exchanges, so they redirect alike.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::{Error, Request};

/// What servers and users write in a URL, and a request line cannot hold. So is all but ASCII.
const UNFIT: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
const FOR_ONE_SERVER: [&str; 3] = ["authorization", "cookie", "host"];

pub fn escaped(text: &[u8]) -> String {
    percent_encode(text, UNFIT).to_string()
}

struct Url<'a> {
    scheme: String,
    login: Option<&'a str>,
    /// The host, and the port if one is written.
    server: &'a str,
    /// With the query, and without the fragment.
    path: &'a str,
}

impl<'a> Url<'a> {
    fn split(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let is_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        scheme.chars().all(is_scheme).then_some(())?;
        let rest = rest.split('#').next()?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, server) = match authority.rsplit_once('@') {
            Some((login, server)) => (Some(login), server),
            None => (None, authority),
        };
        Some(Self {
            scheme: scheme.to_lowercase(),
            login,
            server,
            path,
        })
    }

    /// Whether `next` is the same server, reached as safely or more so.
    fn shares_login_with(&self, next: &Self) -> bool {
        let server = |url: &Self| {
            let usual_port = if url.scheme == "https" { ":443" } else { ":80" };
            url.server.trim_end_matches(usual_port).to_lowercase()
        };
        let is_upgrade = self.scheme == "http" && next.scheme == "https";
        (self.scheme == next.scheme || is_upgrade) && server(self) == server(next)
    }

    fn join(&self, location: &str) -> String {
        let Self { scheme, server, .. } = self;
        if Url::split(location).is_some() {
            return location.into();
        }
        if location.starts_with("//") {
            return format!("{scheme}:{location}");
        }
        let own = self.path.split('?').next().unwrap_or_default();
        let (path, query) = location.split_at(location.find(['?', '#']).unwrap_or(location.len()));
        let path = match path {
            "" => own.into(),
            path if path.starts_with('/') => path.into(),
            path => format!("{}/{path}", own.rsplit_once('/').unwrap_or_default().0),
        };
        format!("{scheme}://{server}{}{query}", without_dots(&path))
    }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for part in path.split('/').skip(1) {
        match part {
            "." => {}
            ".." => drop(kept.pop()),
            part => kept.push(part),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

impl Request {
    /// With its URL escaped, and a login in it moved to a header.
    pub(super) fn normalised(mut self) -> Result<Self, Error> {
        let url =
            Url::split(&self.url).filter(|url| matches!(&*url.scheme, "http" | "https" | "ftp"));
        let unfit = || Error::Failed("a URL must start with http://, https:// or ftp://".into());
        let url = url.ok_or_else(unfit)?;
        let mut kept_login = String::new();
        let has_header = |(name, _): &(String, String)| name.eq_ignore_ascii_case("authorization");
        match url.login {
            Some(login) if url.scheme == "ftp" => kept_login = format!("{login}@"),
            Some(login) if !self.headers.iter().any(has_header) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                let login = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
                let header = format!("Basic {}", BASE64_STANDARD.encode(login));
                self.headers.push(("Authorization".into(), header));
            }
            _ => {}
        }
        let path = escaped(url.path.as_bytes());
        self.url = format!("{}://{kept_login}{}{path}", url.scheme, url.server);
        Ok(self)
    }

    /// The request that an answer with this `status` and `location` asks for.
    pub(super) fn redirected(mut self, status: u16, location: &str) -> Result<Self, Error> {
        let unfit = || Error::Failed("the server redirects to something that is no URL".into());
        let from = Url::split(&self.url).ok_or_else(unfit)?;
        let url = from.join(location);
        if !from.shares_login_with(&Url::split(&url).ok_or_else(unfit)?) {
            (self.headers).retain(|(name, _)| !FOR_ONE_SERVER.contains(&&*name.to_lowercase()));
        }
        if matches!((status, &*self.method), (301 | 302, "POST"))
            || (status == 303 && self.method != "HEAD")
        {
            (self.method, self.body) = ("GET".into(), None);
            (self.headers).retain(|(name, _)| !name.to_lowercase().starts_with("content-"));
        }
        Self { url, ..self }.normalised()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(url: &str) -> Request {
        let request = Request {
            method: "POST".into(),
            body: Some("pear".into()),
            ..Request::get(url)
        };
        request.normalised().unwrap()
    }

    #[test]
    fn a_location_is_relative_to_the_request() {
        for (location, url) in [
            ("g", "http://a/b/c/g"),
            ("../../../g", "http://a/g"),
            ("..", "http://a/b/"),
            ("?y", "http://a/b/c/d?y"),
            ("/g?to=http://x/../y#z", "http://a/g?to=http://x/../y"),
            ("//g/h", "http://g/h"),
            ("HTTPS://g/é 1%20", "https://g/%C3%A9%201%20"),
        ] {
            let next = post("http://a/b/c/d?q=/").redirected(302, location);
            assert_eq!(next.unwrap().url, url);
        }
        assert!(post("http://a").redirected(302, "file:///notes").is_err());
    }

    #[test]
    fn a_login_stays_with_its_server() {
        for (from, to, is_kept) in [
            ("http://ann:plum@a", "/x", true),
            ("http://ann:plum@a:80", "https://A/x", true),
            ("https://ann:plum@a", "http://a/x", false),
            ("http://ann:plum@a", "http://a:8080/x", false),
            ("http://ann:plum@a", "http://b/x", false),
        ] {
            let next = post(from).redirected(307, to).unwrap();
            assert_eq!(next.headers.len(), usize::from(is_kept), "{from} to {to}");
        }
    }

    #[test]
    fn a_post_is_repeated_whole_or_becomes_a_get() {
        for (status, method) in [
            (301, "GET"),
            (302, "GET"),
            (303, "GET"),
            (307, "POST"),
            (308, "POST"),
        ] {
            let next = post("http://a").redirected(status, "/x").unwrap();
            assert_eq!(
                (&*next.method, next.body.is_some()),
                (method, method == "POST")
            );
        }
    }
}

//! The shell text that becomes the right user and starts the runner.

use std::path::Path;

use super::{Start, Upload};
use crate::diagnostic::Diagnostic;
use crate::protocol::Edition;
use crate::roster::{Escalation, Escalator};
use crate::runner::startup::{CACHED_AT, WIPE_AT};
use crate::transport::Cleanup;
use crate::transport::connection::{quote, through_sh};

/// Without this a terminal would echo, translate and swallow bytes of the frames.
const RAW_TERMINAL: &str = "stty raw -echo -iexten; ";

/// The command, and what it reads once it has said that it has started.
pub type Text = (String, Option<String>);

pub struct Script<'a> {
    pub marker: &'a str,
    pub escalation: Option<&'a Escalation>,
    pub terminal: bool,
}

impl Script<'_> {
    pub(super) fn for_upload(&self, start: &Start, upload: Upload) -> Text {
        let marker = self.marker;
        let (flag, suffix) = match start.cleanup {
            Cleanup::KeepRunner => (CACHED_AT, String::new()),
            Cleanup::Wipe => (WIPE_AT, String::new()),
            Cleanup::WipeRandomFolder => (WIPE_AT, format!("-{marker}")),
        };
        let folder = start.access.runner_folder.as_deref();
        let folder = folder.unwrap_or_default().trim_end_matches('/');
        let own = match folder.strip_prefix("~/") {
            Some(below_home) => format!("$HOME/{}", quote(below_home)),
            None => quote(folder),
        };
        // A terminal has one stream, and a stray error would land among the frames.
        let errors = if self.terminal { " 2>/dev/null" } else { "" };
        let body = format!(
            "own={own} suffix={suffix} runners=\"{}\" replace={} only_look={}; \
             launch() {{ echo \"$marker launching\"; exec \"$1\" $marker {flag} \"$1\"{errors}; }}; {}",
            start.runners.listing(match upload {
                Upload::Never => Edition::Light,
                _ => start.edition,
            }),
            if upload == Upload::Always { "yes" } else { "" },
            if upload == Upload::Never { "yes" } else { "" },
            one_line(include_str!("start.sh")),
        );
        match self.escalation {
            // sudo writes its whole command to the host's log.
            Some(_) => (
                self.wrap("IFS= read -r text && eval \"$text\""),
                Some(body + "\n"),
            ),
            None => (self.wrap(&body), None),
        }
    }

    pub fn for_controller(&self, program: &Path) -> Result<String, Diagnostic> {
        let not_text = || Diagnostic::cannot("run", program.display(), "its path is not UTF-8");
        let program = quote(program.to_str().ok_or_else(not_text)?);
        Ok(self.wrap(&format!("exec {program} __runner $marker")))
    }

    /// No message appears in this text as it is printed, so a shell that echoes the text, or an
    /// error that quotes it, is never mistaken for one.
    fn wrap(&self, body: &str) -> String {
        let raw = if self.terminal { RAW_TERMINAL } else { "" };
        let begin = format!("marker={}; {raw}", self.marker);
        let inner = format!("{begin}echo \"$marker started\"; {body}");
        let Some(escalation) = self.escalation else {
            return through_sh(&inner);
        };
        let user = escalation.user.as_deref().map(quote);
        let as_user = user
            .as_ref()
            .map(|user| format!("-u {user} "))
            .unwrap_or_default();
        // sudo and doas clear the environment, and a forwarded agent is meant for the states.
        let keeping_agent = || {
            let script = format!("[ -z \"$1\" ] || export SSH_AUTH_SOCK=\"$1\"; {inner}");
            format!(
                "{as_user}-- /bin/sh -c {} salina \"$SSH_AUTH_SOCK\"",
                quote(&script)
            )
        };
        let command = match escalation.program {
            Escalator::Sudo => format!("sudo -S -p \"$marker password:\" {}", keeping_agent()),
            Escalator::Doas if escalation.password.is_none() => {
                format!("doas -n {}", keeping_agent())
            }
            Escalator::Doas => format!("doas {}", keeping_agent()),
            Escalator::Su => {
                format!(
                    "su {} -c {}",
                    user.as_deref().unwrap_or("root"),
                    quote(&through_sh(&inner))
                )
            }
        };
        through_sh(&format!(
            "{begin}echo \"$marker escalating\"; exec {command}"
        ))
    }
}

/// csh cannot pass on a newline, so the script travels as one line.
fn one_line(script: &str) -> String {
    let lines = script.lines().map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| {
        let opens = matches!(line.rsplit(' ').next(), Some("{" | "do" | "then" | "else"));
        [line, if opens { " " } else { "; " }]
    })
    .collect()
}

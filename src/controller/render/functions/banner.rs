//! `slsutil.banner`.

use crate::arguments;
use crate::render::Session;
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Object};
use crate::render::{filters, limits};

/// Salt's own words, since a file that changed them would change on every host.
const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file may be \
                    overwritten automatically and without warning.";

arguments! {
    /// Returns a box of comment lines, for the top of a managed file.
    ///
    /// ```jinja
    /// {{ salt['slsutil.banner'](width=60, title='nginx') }}
    /// ```
    pub struct Banner for Object {
        /// The length of a line.
        width: usize = 72,
        /// What begins and ends each line.
        commentchar: String = "#",
        /// What the top and the bottom are drawn with.
        borderchar: String = "#",
        /// A line before the box, such as `/*`.
        blockstart: Option<String>,
        /// A line after it.
        blockend: Option<String>,
        /// The heading, which is centred.
        title: Option<String>,
        /// The words below it.
        text: Option<String>,
        /// Ends with a newline.
        newline: bool = false,
    }
}

pub fn banner(session: &Session, banner: Banner) -> Result<String> {
    let (width, comment) = (banner.width, &banner.commentchar);
    limits::check_text(width.saturating_mul(100))?;
    let (left, right) = (comment.trim_end(), comment.trim());
    let between = width.saturating_sub(left.chars().count() + right.chars().count());
    let Some(room @ 1..) = between.checked_sub(2) else {
        fail!("`width` leaves no room for any text");
    };
    let fit = |filter: &str, text: &str| -> Result<String> {
        let fitted = filters::apply(session, filter, &text.into(), Args::of([room.into()]))?;
        Ok(fitted.string()?.into())
    };
    let wrapped = |text: &str| fit("wordwrap", &text.replace('\n', " "));

    let border = String::from_iter(banner.borderchar.chars().take(1)).repeat(between);
    let border = format!("{comment}{border}{right}");
    let gap = format!(
        "{comment}{}{comment}",
        " ".repeat(width.saturating_sub(2 * comment.chars().count()))
    );
    let mut lines = Vec::from_iter(banner.blockstart);
    lines.extend([border.clone(), gap.clone()]);
    for line in wrapped(banner.title.as_deref().unwrap_or(TITLE))?.lines() {
        lines.push(format!("{left} {} {right}", fit("center", line)?));
    }
    lines.push(gap);
    for line in wrapped(banner.text.as_deref().unwrap_or(TEXT))?.lines() {
        let padding = " ".repeat(room.saturating_sub(line.chars().count()));
        lines.push(format!("{left} {line}{padding} {right}"));
    }
    lines.push(border);
    lines.extend(banner.blockend);
    lines.extend(banner.newline.then(String::new));
    Ok(lines.join("\n"))
}

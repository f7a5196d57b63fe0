//! Salt's `nested` outputter.

use std::fmt::{self, Write};

use super::page::Page;
use super::paint::{Color, Painter};
use crate::value::spout::collected;
use crate::value::{Map, Value};

pub fn show(value: &Value, is_success: bool, painter: Painter) -> String {
    collected(|out| write(value, is_success, painter, out))
}

pub fn write(
    value: &Value,
    is_success: bool,
    painter: Painter,
    out: &mut dyn Write,
) -> fmt::Result {
    let page = &mut Page::new(out, painter);
    Tree { page, is_success }.add(value, 0, "")
}

pub(super) struct Tree<'a, 'b> {
    pub page: &'a mut Page<'b>,
    pub is_success: bool,
}

impl Tree<'_, '_> {
    fn frame(&mut self, indent: usize, usual: Color, text: &str) -> fmt::Result {
        let color = if self.is_success { usual } else { Color::Red };
        self.page.line(indent, color, &[text])
    }

    fn add(&mut self, value: &Value, indent: usize, bullet: &str) -> fmt::Result {
        match value {
            Value::Str(text) => text.lines().enumerate().try_for_each(|(number, line)| {
                let lead = if number == 0 || bullet.is_empty() {
                    bullet
                } else {
                    "  "
                };
                self.page.line(indent, Color::Green, &[lead, line])
            }),
            Value::List(items) => items.iter().try_for_each(|item| match item {
                Value::List(_) | Value::Map(_) => {
                    self.frame(indent, Color::Green, "|_")?;
                    self.add(item, indent + 2, "")
                }
                scalar => self.add(scalar, indent, "- "),
            }),
            Value::Map(map) => self.add_map(map, indent),
            scalar => (self.page).line(indent, Color::LightYellow, &[bullet, &scalar.to_string()]),
        }
    }

    pub fn add_map(&mut self, map: &Map, indent: usize) -> fmt::Result {
        if indent > 0 {
            self.frame(indent, Color::Cyan, "----------")?;
        }
        let mut entries: Vec<_> = map.iter().collect();
        entries.sort_by_cached_key(|(key, _)| (key.as_int(), key.to_string()));
        entries.into_iter().try_for_each(|(key, value)| {
            self.frame(indent, Color::Cyan, &key.to_string())?;
            self.page.out.write_str(":")?;
            self.add(value, indent + 4, "")
        })
    }
}

//! Salt's `nested` outputter.

use super::paint::{Color, Painter};
use crate::value::Value;

pub fn show(value: &Value, indent: usize, is_success: bool, painter: Painter) -> String {
    let mut tree = Tree {
        lines: Vec::new(),
        is_success,
        painter,
    };
    tree.add(value, indent, "");
    tree.lines.join("\n")
}

struct Tree {
    lines: Vec<String>,
    is_success: bool,
    painter: Painter,
}

impl Tree {
    fn line(&mut self, indent: usize, color: Color, text: &str, after: &str) {
        let text = self.painter.paint(color, text);
        self.lines.push(format!("{:indent$}{text}{after}", ""));
    }

    fn frame(&self, usual: Color) -> Color {
        if self.is_success { usual } else { Color::Red }
    }

    fn add(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Str(text) => {
                for (number, line) in text.lines().enumerate() {
                    let (lead, width) = (if number == 0 { bullet } else { "" }, bullet.len());
                    self.line(indent, Color::Green, &format!("{lead:width$}{line}"), "");
                }
            }
            Value::List(items) => {
                for item in items {
                    match item {
                        Value::List(_) | Value::Map(_) => {
                            self.line(indent, self.frame(Color::Green), "|_", "");
                            self.add(item, indent + 2, "");
                        }
                        scalar => self.add(scalar, indent, "- "),
                    }
                }
            }
            Value::Map(map) => {
                if indent > 0 {
                    self.line(indent, self.frame(Color::Cyan), "----------", "");
                }
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_cached_key(|(key, _)| (key.as_int(), key.to_string()));
                for (key, value) in entries {
                    self.line(indent, self.frame(Color::Cyan), &key.to_string(), ":");
                    self.add(value, indent + 4, "");
                }
            }
            scalar => self.line(indent, Color::LightYellow, &format!("{bullet}{scalar}"), ""),
        }
    }
}

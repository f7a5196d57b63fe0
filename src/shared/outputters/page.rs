//! Painted lines, written as they come.

use std::fmt::{self, Write};

use super::paint::{Color, Painter};

/// The last line gets no newline.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub painter: Painter,
    is_begun: bool,
}

impl<'a> Page<'a> {
    pub fn new(out: &'a mut dyn Write, painter: Painter) -> Self {
        Self {
            out,
            painter,
            is_begun: false,
        }
    }

    pub fn line(&mut self, indent: usize, color: Color, parts: &[&str]) -> fmt::Result {
        self.begin_line(indent)?;
        self.painter.write(color, parts, self.out)
    }

    pub fn begin_line(&mut self, mut indent: usize) -> fmt::Result {
        const SPACES: &str = "                                ";
        if std::mem::replace(&mut self.is_begun, true) {
            self.out.write_str("\n")?;
        }
        while indent > 0 {
            let width = indent.min(SPACES.len());
            self.out.write_str(&SPACES[..width])?;
            indent -= width;
        }
        Ok(())
    }
}

//! The runner's side of being started: what happens before the first frame and after the last.

use std::io::{self, Write};

/// Prints the line that tells the controller that frames follow.
pub fn greet(arguments: &[String]) -> io::Result<()> {
    let marker = arguments.first().map_or("", String::as_str);
    writeln!(io::stdout(), "{marker} ready")
}

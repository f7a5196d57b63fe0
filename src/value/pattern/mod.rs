//! Python's regular expressions and shell-style globs.

//! Target expressions, for top files, templates and the command line.

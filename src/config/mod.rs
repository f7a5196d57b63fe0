//! Typed settings from the master file, and where a project's files are.

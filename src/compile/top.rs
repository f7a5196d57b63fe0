//! The state top file.

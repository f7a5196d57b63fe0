//! A preview tells all, and only what was seen counts as success.

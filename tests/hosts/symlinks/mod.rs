//! Root does not act through another user's symlink.

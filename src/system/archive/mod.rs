//! Reading tar and zip archives.

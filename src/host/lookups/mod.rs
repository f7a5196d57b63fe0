//! Controller functions that read the file server or match targets.

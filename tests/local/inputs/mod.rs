//! Settings and sources that are missing, stale or from a stranger stop the run.

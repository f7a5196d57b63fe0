//! Unified diffs as Python writes them.

//! When things break.

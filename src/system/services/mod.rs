//! Init systems.

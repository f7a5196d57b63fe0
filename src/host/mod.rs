//! One host from login to result.

pub mod lookups;

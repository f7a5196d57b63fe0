//! From a top file to a package: highstate, lowstate, requisites and content.

pub mod top;

//! `salina keys`.

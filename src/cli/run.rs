//! `salina run`: what `salt-run` does.

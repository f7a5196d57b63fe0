//! The files behind `salt://`: local roots and git.

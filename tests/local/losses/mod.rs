//! Nothing is lost beyond what a state asked for.

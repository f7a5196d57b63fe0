//! Package managers and init systems that Salt's recorded answers do not cover.

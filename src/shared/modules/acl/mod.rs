//! POSIX access control lists, through `getfacl` and `setfacl`.

pub mod states;

//! The steps of an orchestration. The engine on the controller orders them, and the controller runs
//! each as a job on other hosts.

pub mod states;

//! RabbitMQ's users, virtual hosts, policies and plug-ins.

mod control;
pub mod states;

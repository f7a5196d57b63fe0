//! The `rabbitmq` states.

mod plugin;
mod policy;
mod user;
mod vhost;

use crate::modules::State;
use crate::state;

pub const STATES: &[State] = &[
    state!("rabbitmq_user.present", user::present: user::Present, validate = user::validate),
    state!("rabbitmq_user.absent", user::absent: user::Absent),
    state!("rabbitmq_vhost.present", vhost::present: vhost::Vhost),
    state!("rabbitmq_vhost.absent", vhost::absent: vhost::Vhost),
    state!("rabbitmq_policy.present", policy::present: policy::Present),
    state!("rabbitmq_policy.absent", policy::absent: policy::Absent),
    state!("rabbitmq_plugin.enabled", plugin::switch::<true>: plugin::Plugin),
    state!("rabbitmq_plugin.disabled", plugin::switch::<false>: plugin::Plugin),
];

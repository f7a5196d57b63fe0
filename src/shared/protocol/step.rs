//! A step of an orchestration, as the engine hands it to the controller.

use serde::{Deserialize, Serialize};

use crate::value::Map;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum StepKind {
    States,
    Function,
    Runner,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conducted {
    pub kind: StepKind,
    pub id: String,
    pub arguments: Map,
    pub is_preview: bool,
}

//! Explaining a host's pillar and states over its login.

use std::rc::Rc;

use super::{Answer, Failure, Host};
use crate::calls::explain::Question;

pub fn perform(_: &Rc<Host>, question: Question) -> Result<Answer, Failure> {
    match question {}
}

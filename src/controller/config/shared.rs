//! A place for what other stages keep for a whole run, such as the git mirrors.

use std::any::{Any, TypeId};
use std::sync::Arc;

use crate::memo::Memo;

/// One value of each type, the same for all copies of a [`super::Config`].
#[derive(Clone, Default)]
pub struct Shared(Arc<Memo<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Shared {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let value = self.0.get(TypeId::of::<T>(), || Arc::new(T::default()));
        value.downcast().unwrap_or_default()
    }
}

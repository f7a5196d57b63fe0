//! Lists, tuples and the other ordered collections.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Dict, Object};
use crate::render::error::Result;
use crate::render::limits;

pub struct Sequence {
    pub shape: Shape,
    items: RefCell<Vec<Object>>,
    /// Whether this is part of the session's data, and so outlives the render.
    lasting: bool,
    /// The mapping that this is a view of.
    viewed: Option<Rc<Dict>>,
}

/// The Python type. Those that are lazy in Python are worked out in full here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    List,
    Tuple,
    /// What `groupby` yields: a tuple whose members are also `grouper` and `list`.
    Group,
    Range,
    Keys,
    Values,
    Items,
    Generator,
}

impl Shape {
    pub fn kind(self) -> &'static str {
        match self {
            Self::List => "a list",
            Self::Tuple | Self::Group => "a tuple",
            Self::Range => "a range",
            Self::Keys | Self::Values | Self::Items => "a view of a mapping",
            Self::Generator => "a generator",
        }
    }

    pub fn is_tuple(self) -> bool {
        matches!(self, Self::Tuple | Self::Group)
    }

    /// Whether members can be taken by their position.
    pub fn is_indexed(self) -> bool {
        matches!(self, Self::List | Self::Tuple | Self::Group | Self::Range)
    }

    pub fn of(self, items: impl IntoIterator<Item = impl Into<Object>>) -> Object {
        let items = items.into_iter().map(Into::into).collect();
        Object::Sequence(Sequence::build(self, items, false))
    }
}

impl Sequence {
    pub(super) fn build(shape: Shape, items: Vec<Object>, lasting: bool) -> Rc<Self> {
        Rc::new(Self {
            shape,
            items: RefCell::new(items),
            lasting,
            viewed: None,
        })
    }

    /// `shape` is `Keys`, `Values` or `Items`.
    pub fn view(shape: Shape, dict: &Rc<Dict>) -> Result<Object> {
        let items = RefCell::new(Self::seen_in(shape, dict)?);
        Ok(Object::Sequence(Rc::new(Self {
            shape,
            items,
            lasting: false,
            viewed: Some(dict.clone()),
        })))
    }

    fn seen_in(shape: Shape, dict: &Dict) -> Result<Vec<Object>> {
        match shape {
            Shape::Keys => dict.keys(),
            Shape::Values => Ok(dict
                .entries()?
                .into_iter()
                .map(|(_, value)| value)
                .collect()),
            _ => dict.pairs(),
        }
    }

    /// A view follows its mapping.
    fn catch_up(&self) {
        if let Some(Ok(items)) = self
            .viewed
            .as_ref()
            .map(|dict| Self::seen_in(self.shape, dict))
        {
            self.items.replace(items);
        }
    }

    /// All members. A generator has none left afterwards.
    pub fn iterate(&self) -> Vec<Object> {
        if self.shape == Shape::Generator {
            self.items.take()
        } else {
            self.to_vec()
        }
    }

    /// The first member, which a generator gives up.
    pub fn advance(&self) -> Option<Object> {
        self.catch_up();
        let first = self.get(0)?;
        if self.shape == Shape::Generator {
            limits::note_effort(self.len());
            self.items.borrow_mut().remove(0);
        }
        Some(first)
    }

    pub fn list(items: Vec<Object>) -> Rc<Self> {
        Self::build(Shape::List, items, false)
    }

    pub fn len(&self) -> usize {
        let of_view = self.viewed.as_ref().and_then(|dict| dict.len().ok());
        of_view.unwrap_or_else(|| self.items.borrow().len())
    }

    pub fn get(&self, index: usize) -> Option<Object> {
        self.items.borrow().get(index).cloned()
    }

    pub fn to_vec(&self) -> Vec<Object> {
        self.catch_up();
        self.items.borrow().clone()
    }

    /// The index of the first member that equals `wanted`.
    pub fn position(&self, wanted: &Object) -> Result<Option<usize>> {
        self.catch_up();
        let position = wanted.position_in(&self.items.borrow())?;
        if self.shape == Shape::Generator {
            let searched = position.map_or(self.len(), |at| at + 1);
            limits::note_effort(self.len());
            self.items.borrow_mut().drain(..searched);
        }
        Ok(position)
    }

    /// `change` must not look into any object, since that object may be this list.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<Object>) -> T) -> Result<T> {
        if self.lasting {
            limits::edit_lasting()?;
        }
        Ok(change(&mut self.items.borrow_mut()))
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        limits::release(self.items.take());
    }
}

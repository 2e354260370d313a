//! Records that stay on disk, and are read by their place when they are needed.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attention::Cycle;
use super::page::{Items, Page, position};
use super::prediction::Prediction;
use super::prediction::beliefs::{Belief, Evidence};
use super::refusal::Result;
use super::terms::Id;
use super::{Archive, Scope, Turn};

/// A drawer, which holds one kind of record, and an address in it.
pub type Place = [u64; 3];

pub trait File: Serialize + Sized {
    const DRAWER: u64;

    fn wrap(self) -> Filed;
    fn unwrap_from(filed: Filed) -> Option<Self>;
}

/// Each kind has a method `address`. The numbers of the drawers are part of the store's format.
macro_rules! files {
    ($($kind:ident = $drawer:literal,)+) => {
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Filed {
            $($kind(Box<$kind>),)+
        }

        impl Filed {
            pub fn place(&self) -> Place {
                let (drawer, [major, minor]) = match self {
                    $(Self::$kind(record) => ($drawer, record.address()),)+
                };
                [drawer, major, minor]
            }
        }

        $(impl File for $kind {
            const DRAWER: u64 = $drawer;

            fn wrap(self) -> Filed {
                Filed::$kind(self.into())
            }

            fn unwrap_from(filed: Filed) -> Option<Self> {
                if let Filed::$kind(record) = filed { Some(*record) } else { None }
            }
        })+
    };
}

files! {
    Belief = 0,
    Evidence = 1,
    Prediction = 2,
    Cycle = 3,
}

pub fn fetch<T: File>(archive: &dyn Archive, [major, minor]: [u64; 2]) -> Option<T> {
    T::unwrap_from(archive.file([T::DRAWER, major, minor])?)
}

impl Turn<'_> {
    /// Stores a record, in place of the one at its address.
    pub(super) fn file(&mut self, record: impl File) {
        let filed = record.wrap();
        self.filed.insert(filed.place(), Some(filed));
    }

    pub(super) fn discard<T: File>(&mut self, [major, minor]: [u64; 2]) {
        self.filed.insert([T::DRAWER, major, minor], None);
    }

    pub(super) fn fetch<T: File>(&self, address @ [major, minor]: [u64; 2]) -> Option<T> {
        match self.filed.get(&[T::DRAWER, major, minor]) {
            Some(filed) => T::unwrap_from(filed.clone()?),
            None => fetch(self.world.archive, address),
        }
    }
}

impl Scope<'_> {
    /// A page of a drawer, or with `within` of the records whose address starts with that.
    pub(super) fn drawer<T: File>(
        &self,
        within: Option<u64>,
        (limit, cursor): (Option<usize>, Option<&Id>),
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<(Items<T>, Option<String>)> {
        let (mut page, from) = (Page::new(limit, self.room)?, position(cursor)?);
        let first = within.map_or([T::DRAWER, from, 0], |major| [T::DRAWER, major, from]);
        self.archive.files(first, &mut |filed| {
            let [_, major, minor] = filed.place();
            let Some(record) = T::unwrap_from(filed).filter(|_| within.is_none_or(|it| it == major)) else {
                return ControlFlow::Break(());
            };
            let at = if within.is_some() { minor } else { major };
            page.count_read(at)?;
            match is_wanted(&record) {
                true => page.push(at, &record),
                false => ControlFlow::Continue(()),
            }
        });
        Ok(page.finish())
    }
}

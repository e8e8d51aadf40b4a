//! The life of a save.

use crate::fence::Demand;

/// Leave to send one save. Not `Clone`; only this module makes one, once the intent is durable.
#[derive(Debug)]
pub struct SavePermit {
    demands: Vec<Demand>,
}

impl SavePermit {
    pub(crate) fn into_demands(self) -> Vec<Demand> {
        self.demands
    }

    /// A permit with no intent behind it, for the tests of a surface.
    #[cfg(feature = "test-permit")]
    pub fn for_test(demands: Vec<Demand>) -> Self {
        Self { demands }
    }
}

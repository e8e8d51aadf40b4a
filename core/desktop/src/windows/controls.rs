//! The controls of the latest reading, whichever interface gave them.

use super::{classic, msaa, toplevel, uia};
use crate::element::{Element, Role};
use crate::native::Budget;
use crate::{Deed, Result, WindowId};
use std::collections::HashMap;
use windows::Win32::Foundation::HWND;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Key {
    #[default]
    None,
    /// A runtime id.
    Uia(Vec<i32>),
    /// A window, and the way down from it.
    Msaa(WindowId, Vec<i32>),
}

pub enum Access {
    Uia(uiautomation::UIElement),
    Msaa(msaa::Object),
    None,
}

pub struct Control {
    pub access: Access,
    /// Set if it is a window of its own.
    pub window: Option<HWND>,
}

/// One reading under way.
pub struct Walk {
    pub budget: Budget,
    pub found: HashMap<Key, Control>,
}

pub struct Controls {
    uia: Option<uia::Uia>,
    found: HashMap<Key, Control>,
}

impl Controls {
    pub fn new() -> Self {
        Self { uia: uia::Uia::new().ok(), found: HashMap::new() }
    }

    pub fn read(&mut self, windows: &[WindowId]) -> Result<Vec<Element<Key>>> {
        let mut walk = Walk { budget: Budget::new(), found: HashMap::new() };
        let roots = windows.iter().map(|window| self.root(*window, &mut walk)).collect::<Result<_>>()?;
        self.found = walk.found;
        Ok(roots)
    }

    fn root(&self, id: WindowId, walk: &mut Walk) -> Result<Element<Key>> {
        let window = toplevel::drivable(id)?;
        let modern = self.uia.as_ref().map(|uia| uia.read(window, walk)).transpose()?.flatten();
        let mut root = match modern.filter(|root| !root.children.is_empty()) {
            Some(root) => root,
            None => msaa::read(window, 0, walk)?,
        };
        // A call to an app that hung or closed meanwhile gave nothing, which must not pass for an empty field.
        toplevel::drivable(id)?;
        if root.role == Role::Label {
            root.role = Role::Group;
        }
        Ok(Element { modal: toplevel::is_modal(window), ..root })
    }

    pub fn perform(&self, key: &Key, deed: &Deed) -> Result<bool> {
        let Some(control) = self.found.get(key) else { return Ok(false) };
        if let Some(done) = control.window.map(|window| classic::perform(window, deed)).transpose()?.flatten()
        {
            return Ok(done);
        }
        Ok(match (&control.access, &self.uia) {
            (Access::Uia(element), Some(uia)) => uia.perform(element, deed).unwrap_or(false),
            (Access::Msaa(object), _) => object.perform(deed),
            _ => false,
        })
    }
}

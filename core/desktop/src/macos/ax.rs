//! An element of the Accessibility API. Each call to its app has a time limit.
// SAFETY, for the whole file: an `Ax` holds a counted reference, what is created or copied is wrapped once, and each
// other pointer is to a local of the stated type.

use super::permissions;
use crate::{Result, WindowId, native};
use accessibility_sys::*;
use core_foundation::array::{CFArray, CFArrayRef};
use core_foundation::base::{CFHash, CFType, CFTypeRef, TCFType};
use core_foundation::boolean::CFBoolean;
use core_foundation::number::CFNumber;
use core_foundation::string::CFString;
use core_graphics::geometry::{CGPoint, CGRect, CGSize};
use std::hash::{Hash, Hasher};
use std::ptr::{null, null_mut};

const ANSWER_LIMIT_S: f32 = 5.0;

#[link(name = "ApplicationServices", kind = "framework")]
unsafe extern "C" {
    /// Not documented, but nothing else tells apart two windows of one size and place.
    fn _AXUIElementGetWindow(element: AXUIElementRef, window: *mut u32) -> AXError;
}

#[derive(Clone, Default, PartialEq)]
pub struct Ax(Option<CFType>);

// It only names something in another process, and the API may be called from any thread.
unsafe impl Send for Ax {}

impl Eq for Ax {}

impl Hash for Ax {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ref().map(|element| unsafe { CFHash(element.as_CFTypeRef()) }).hash(state);
    }
}

/// An attribute's value, which may be missing or of any type.
#[derive(Clone, Default)]
pub struct Value(Option<CFType>);

fn owned(reference: CFTypeRef) -> Value {
    Value((!reference.is_null()).then(|| unsafe { CFType::wrap_under_create_rule(reference) }))
}

/// Whether it was done. An app that does not answer must not pass for one with empty fields.
fn outcome(code: AXError) -> Result<bool> {
    match code {
        _ if code == kAXErrorCannotComplete => Err(native::not_responding()),
        _ if code == kAXErrorAPIDisabled => Err(permissions::missing("Accessibility")),
        _ => Ok(code == kAXErrorSuccess),
    }
}

impl Ax {
    pub fn app(process: u32) -> Self {
        owned(unsafe { AXUIElementCreateApplication(process.cast_signed()) }.cast())
            .element()
            .unwrap_or_default()
    }

    /// Keeps the system's own limit, since one set here would bind the whole of our host.
    pub fn system() -> Self {
        Self(owned(unsafe { AXUIElementCreateSystemWide() }.cast()).0)
    }

    pub fn with_limit(self, seconds: f32) -> Self {
        unsafe { AXUIElementSetMessagingTimeout(self.raw(), seconds) };
        self
    }

    /// The API answers a null element with an error.
    fn raw(&self) -> AXUIElementRef {
        self.0.as_ref().map_or(null_mut(), |element| element.as_CFTypeRef().cast_mut().cast())
    }

    pub fn get(&self, attribute: &str) -> Result<Value> {
        let (attribute, mut value) = (CFString::new(attribute), null());
        outcome(unsafe {
            AXUIElementCopyAttributeValue(self.raw(), attribute.as_concrete_TypeRef(), &mut value)
        })?;
        Ok(owned(value))
    }

    /// In one round trip. An attribute that it lacks comes as an error value, which no accessor takes.
    pub fn get_all<const N: usize>(&self, attributes: [&str; N]) -> Result<[Value; N]> {
        let names = CFArray::from_CFTypes(&attributes.map(CFString::new));
        let mut values: CFArrayRef = null();
        outcome(unsafe {
            AXUIElementCopyMultipleAttributeValues(self.raw(), names.as_concrete_TypeRef(), 0, &mut values)
        })?;
        let mut values = owned(values.cast()).items().into_iter();
        Ok(attributes.map(|_| values.next().unwrap_or_default()))
    }

    pub fn is_settable(&self, attribute: &str) -> Result<bool> {
        let (attribute, mut settable) = (CFString::new(attribute), 0);
        outcome(unsafe {
            AXUIElementIsAttributeSettable(self.raw(), attribute.as_concrete_TypeRef(), &mut settable)
        })?;
        Ok(settable != 0)
    }

    pub fn set(&self, attribute: &str, value: &impl TCFType) -> Result<bool> {
        let attribute = CFString::new(attribute);
        outcome(unsafe {
            AXUIElementSetAttributeValue(self.raw(), attribute.as_concrete_TypeRef(), value.as_CFTypeRef())
        })
    }

    pub fn act(&self, action: &str) -> Result<bool> {
        let action = CFString::new(action);
        outcome(unsafe { AXUIElementPerformAction(self.raw(), action.as_concrete_TypeRef()) })
    }

    pub fn at(&self, point: CGPoint) -> Option<Self> {
        let mut found = null_mut();
        unsafe { AXUIElementCopyElementAtPosition(self.raw(), point.x as f32, point.y as f32, &mut found) };
        owned(found.cast()).element()
    }

    pub fn process(&self) -> Option<u32> {
        let mut process = 0;
        (unsafe { AXUIElementGetPid(self.raw(), &mut process) } == kAXErrorSuccess)
            .then_some(process.cast_unsigned())
    }

    pub fn window(&self) -> Option<WindowId> {
        let mut window = 0;
        (unsafe { _AXUIElementGetWindow(self.raw(), &mut window) } == kAXErrorSuccess)
            .then_some(window.into())
    }

    pub fn role(&self) -> Result<String> {
        Ok(self.get(kAXRoleAttribute)?.text())
    }
}

impl Value {
    pub fn text(&self) -> String {
        self.0
            .as_ref()
            .and_then(CFType::downcast::<CFString>)
            .map(|text| text.to_string())
            .unwrap_or_default()
    }

    pub fn number(&self) -> Option<f64> {
        let value = self.0.as_ref()?;
        let flag = || value.downcast::<CFBoolean>().map(|flag| f64::from(u8::from(bool::from(flag))));
        flag().or_else(|| value.downcast::<CFNumber>()?.to_f64())
    }

    /// A box that is partly checked has the value 2.
    pub fn flag(&self) -> Option<bool> {
        self.number().map(|number| number == 1.0)
    }

    pub fn element(&self) -> Option<Ax> {
        let element = self.0.clone().filter(|value| value.type_of() == unsafe { AXUIElementGetTypeID() })?;
        Some(Ax(Some(element)).with_limit(ANSWER_LIMIT_S))
    }

    fn items(&self) -> Vec<Self> {
        let Some(array) = self.0.as_ref().and_then(CFType::downcast::<CFArray>) else { return Vec::new() };
        let retained =
            |item: CFTypeRef| Self((!item.is_null()).then(|| unsafe { CFType::wrap_under_get_rule(item) }));
        array.get_all_values().into_iter().map(retained).collect()
    }

    pub fn elements(&self) -> Vec<Ax> {
        self.items().iter().filter_map(Self::element).collect()
    }

    fn unwrap<T: Default>(&self, kind: AXValueType) -> Option<T> {
        let value = self.0.as_ref().filter(|value| value.type_of() == unsafe { AXValueGetTypeID() })?;
        let mut inner = T::default();
        unsafe { AXValueGetValue(value.as_CFTypeRef().cast_mut().cast(), kind, (&raw mut inner).cast()) }
            .then_some(inner)
    }
}

/// In points, from the top left of the main monitor.
pub fn frame(position: &Value, size: &Value) -> CGRect {
    let frame =
        position.unwrap::<CGPoint>(kAXValueTypeCGPoint).zip(size.unwrap::<CGSize>(kAXValueTypeCGSize));
    frame.map(|(origin, size)| CGRect { origin, size }).unwrap_or_default()
}

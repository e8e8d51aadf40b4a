//! The keyboard's layout: which key gives which symbol, and what the symbols are called.

use super::display::Display;
use crate::{Result, Stroke};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, KeyButMask};
use xkeysym::{Keysym, key};

/// Where a key is named twice, the first is the one that is sent.
const NAMED: [(&str, u32); 21] = [
    ("Enter", key::Return),
    ("Enter", key::KP_Enter),
    ("Tab", key::Tab),
    ("Tab", key::ISO_Left_Tab),
    ("Escape", key::Escape),
    ("Backspace", key::BackSpace),
    ("Delete", key::Delete),
    ("Insert", key::Insert),
    ("Home", key::Home),
    ("End", key::End),
    ("PageUp", key::Prior),
    ("PageDown", key::Next),
    ("ArrowLeft", key::Left),
    ("ArrowRight", key::Right),
    ("ArrowUp", key::Up),
    ("ArrowDown", key::Down),
    ("ContextMenu", key::Menu),
    ("Delete", key::KP_Delete),
    ("ArrowUp", key::KP_Up),
    ("ArrowDown", key::KP_Down),
    ("Space", key::space),
];

pub const MODIFIERS: [(&str, u32, KeyButMask); 4] = [
    ("Control", key::Control_L, KeyButMask::CONTROL),
    ("Alt", key::Alt_L, KeyButMask::MOD1),
    ("Meta", key::Super_L, KeyButMask::MOD4),
    ("Shift", key::Shift_L, KeyButMask::SHIFT),
];

pub fn symbol_named(name: &str) -> Option<u32> {
    let function = name.strip_prefix('F').and_then(|number| number.parse::<u32>().ok());
    let named = NAMED.iter().find(|(known, _)| *known == name).map(|(_, symbol)| *symbol);
    named
        .or(function.filter(|number| (1..=24).contains(number)).map(|number| key::F1 + number - 1))
        .or_else(|| name.parse().ok().map(|letter| Keysym::from_char(letter).raw()))
}

/// Which of several layouts is in use.
pub fn group(state: KeyButMask) -> usize {
    usize::from(u16::from(state) >> 13 & 3)
}

pub struct Layout {
    first_key: u8,
    /// For each key: plain and shifted, the same in the second layout, and then with AltGr.
    symbols: Vec<Vec<u32>>,
}

impl Layout {
    pub fn read(display: &Display) -> Result<Self> {
        let (first_key, last_key) = (display.x.setup().min_keycode, display.x.setup().max_keycode);
        let map = display.x.get_keyboard_mapping(first_key, last_key - first_key + 1)?.reply()?;
        let symbols = map.keysyms.chunks(usize::from(map.keysyms_per_keycode).max(1)).map(<[u32]>::to_vec);
        Ok(Self { first_key, symbols: symbols.collect() })
    }

    fn keys(&self) -> impl Iterator<Item = (u8, &Vec<u32>)> {
        (self.first_key..=u8::MAX).zip(&self.symbols)
    }

    pub fn set(&mut self, key: u8, symbols: &[u32]) {
        if let Some(old) = self.symbols.get_mut(usize::from(key.wrapping_sub(self.first_key))) {
            *old = symbols.to_vec();
        }
    }

    pub fn unused_keys(&self) -> impl Iterator<Item = u8> {
        let is_unused = |symbols: &[u32]| symbols.iter().all(|symbol| *symbol == 0);
        self.keys().filter(move |(key, symbols)| *key > self.first_key && is_unused(symbols)).map(|one| one.0)
    }

    /// The key that gives the symbol in that layout, and whether it needs Shift.
    pub fn find(&self, symbol: u32, group: usize) -> Option<(u8, bool)> {
        let is_in_every_layout = symbol >> 8 == 0xff;
        let group = if is_in_every_layout { 0 } else { Some(group).filter(|group| *group < 2)? };
        [false, true].into_iter().find_map(|shifted| {
            let column = group * 2 + usize::from(shifted);
            self.keys()
                .find(|(_, symbols)| symbols.get(column) == Some(&symbol))
                .map(|(key, _)| (key, shifted))
        })
    }

    /// What a press means. `None` for a modifier or a dead key.
    pub fn stroke(&self, key: u8, state: KeyButMask) -> Option<Stroke> {
        let symbols = self.symbols.get(usize::from(key.checked_sub(self.first_key)?))?;
        let at = |column: usize| symbols.get(column).copied().filter(|symbol| *symbol != 0).map(Keysym::new);
        let held = MODIFIERS.iter().filter(|(_, _, mask)| state.contains(*mask));
        let modifiers: Vec<_> = held.map(|(name, ..)| (*name).to_owned()).collect();
        let is_a_command = modifiers.iter().any(|name| name != "Shift");
        let column = if state.contains(KeyButMask::MOD5) { 4 } else { group(state).min(1) * 2 };
        let plain = at(if is_a_command { 0 } else { column }).or(at(0))?;
        let is_locked = (state.contains(KeyButMask::MOD2) && plain.is_keypad_key())
            || (state.contains(KeyButMask::LOCK) && plain.key_char().is_some_and(char::is_lowercase));
        let is_shifted = !is_a_command && state.contains(KeyButMask::SHIFT) != is_locked;
        let symbol = at(column + 1).filter(|_| is_shifted).unwrap_or(plain);
        let key = match symbol.key_char().filter(|letter| !letter.is_control()) {
            Some(letter) if !is_a_command => return Some(Stroke::Text(letter.into())),
            Some(letter) => letter.into(),
            None if symbol.is_function_key() => format!("F{}", symbol.raw() - key::F1 + 1),
            None => NAMED.iter().find(|(_, known)| *known == symbol.raw())?.0.to_owned(),
        };
        Some(Stroke::Key { key, modifiers })
    }
}

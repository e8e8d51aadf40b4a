//! Clicks and keys through XTEST, which an app cannot tell from a hand's.

use super::display::Display;
use super::keys::{self, Layout, MODIFIERS};
use crate::{Button, DeskError, Point, Result, Stroke};
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use x11rb::protocol::xproto::{self, ConnectionExt, KeyButMask};
use x11rb::protocol::xtest::ConnectionExt as _;
use xkeysym::{Keysym, key};

/// An app looks a key up when it gets round to it, so a borrowed key keeps its symbol this long.
const KEY_LOAN: Duration = Duration::from_millis(400);
/// Two clicks on one spot that are closer in time than this make a double click.
const DOUBLE_CLICK: Duration = Duration::from_millis(520);
const MOST_NOTCHES: u32 = 200;

#[derive(Default)]
pub struct Hands {
    /// Unused keys that were given a symbol which the layout lacks, the longest idle first.
    borrowed: VecDeque<(u8, Instant)>,
    last_click: Option<(Point, Instant)>,
}

fn missed(why: &str) -> DeskError {
    DeskError::Missed(why.to_owned())
}

impl Display {
    fn fake(&self, kind: u8, detail: u8, [x, y]: Point) -> Result<()> {
        self.x.xtest_fake_input(kind, detail, 0, self.root, x as i16, y as i16, 0)?.ignore_error();
        Ok(())
    }

    /// Presses the keys in order, and lets them go in reverse.
    fn chord(&self, keys: &[u8]) -> Result<()> {
        keys.iter().try_for_each(|&key| self.fake(xproto::KEY_PRESS_EVENT, key, [0, 0]))?;
        keys.iter().rev().try_for_each(|&key| self.fake(xproto::KEY_RELEASE_EVENT, key, [0, 0]))?;
        self.sync()
    }

    fn press_button(&self, at: Point, button: u8, count: u32) -> Result<()> {
        self.fake(xproto::MOTION_NOTIFY_EVENT, 0, at)?;
        for _ in 0..count {
            self.fake(xproto::BUTTON_PRESS_EVENT, button, at)?;
            self.fake(xproto::BUTTON_RELEASE_EVENT, button, at)?;
        }
        self.sync()
    }

    /// The button that acts as this one. They are swapped for a left hand.
    fn button_for(&self, meant: u8) -> Result<u8> {
        let map = self.x.get_pointer_mapping()?.reply()?.map;
        Ok((1..=u8::MAX).zip(map).find(|(_, acts_as)| *acts_as == meant).map_or(meant, |(button, _)| button))
    }

    /// Refuses while someone holds a key or a button that would change what an input means.
    fn idle_state(&self) -> Result<KeyButMask> {
        let state = self.x.query_pointer(self.root)?.reply()?.mask;
        let held = MODIFIERS.iter().fold(KeyButMask::BUTTON1 | KeyButMask::BUTTON3, |all, one| all | one.2);
        if state.intersects(held) {
            Err(missed("someone is holding down a key or a button"))
        } else {
            Ok(state)
        }
    }
}

impl Hands {
    /// `check` is called just before each click or key.
    pub fn give(
        &mut self,
        display: &Display,
        stroke: &Stroke,
        check: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let (at, button, count) = match *stroke {
            Stroke::Move(at) => (at, 1, 0),
            Stroke::Click { at, button, count } => {
                self.wait_out_a_double_click(at);
                (at, if button == Button::Left { 1 } else { 3 }, count.into())
            }
            Stroke::Scroll { at, notches } => {
                (at, if notches < 0 { 4 } else { 5 }, notches.unsigned_abs().min(MOST_NOTCHES))
            }
            Stroke::Key { ref key, ref modifiers } => {
                let unknown = |name: &str| DeskError::Missed(format!("there is no key called {name:?}"));
                let symbol = keys::symbol_named(key).ok_or_else(|| unknown(key))?;
                let modifier = |name: &String| {
                    MODIFIERS.iter().find(|one| one.0 == name).map(|one| one.1).ok_or_else(|| unknown(name))
                };
                let held: Vec<_> = modifiers.iter().map(modifier).collect::<Result<_>>()?;
                return self.type_symbols(display, &[symbol], &held, check);
            }
            Stroke::Text(ref text) if text.contains(char::is_control) => {
                return Err(missed("a line break or another control character cannot be typed as text"));
            }
            Stroke::Text(ref text) => {
                let symbols: Vec<_> = text.chars().map(|letter| Keysym::from_char(letter).raw()).collect();
                return self.type_symbols(display, &symbols, &[], check);
            }
        };
        let button = display.button_for(button)?;
        display.idle_state()?;
        check()?;
        display.press_button(at, button, count)?;
        if matches!(stroke, Stroke::Click { .. }) {
            self.last_click = Some((at, Instant::now()));
        }
        Ok(())
    }

    fn wait_out_a_double_click(&self, [x, y]: Point) {
        const NEAR: u32 = 8;
        let is_near =
            |([old_x, old_y], _): &(Point, Instant)| old_x.abs_diff(x).max(old_y.abs_diff(y)) <= NEAR;
        if let Some((_, when)) = self.last_click.filter(is_near) {
            std::thread::sleep(DOUBLE_CLICK.saturating_sub(when.elapsed()));
        }
    }

    fn type_symbols(
        &mut self,
        display: &Display,
        symbols: &[u32],
        held: &[u32],
        check: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        check()?;
        // XTEST's keyboard may have a layout of its own, which shows only once it has been used.
        if let Some(blank) = Layout::read(display)?.unused_keys().next() {
            display.chord(&[blank])?;
        }
        let (mut layout, state) = (Layout::read(display)?, display.idle_state()?);
        let caps_lock = layout.find(key::Caps_Lock, 0).filter(|_| state.contains(KeyButMask::LOCK));
        let toggle_caps_lock = || caps_lock.map_or(Ok(()), |(key, _)| display.chord(&[key]));
        toggle_caps_lock()?;
        let typed = symbols.iter().enumerate().try_for_each(|(done, &symbol)| {
            let chord = self.chord_for(display, &mut layout, symbol, held, keys::group(state));
            match chord.and_then(|chord| check().map(|()| chord)) {
                Ok(chord) => display.chord(&chord),
                Err(why) if done > 0 => Err(DeskError::Broken(format!("the typing was cut short: {why}"))),
                Err(why) => Err(why),
            }
        });
        typed.and(toggle_caps_lock().map_err(|why| DeskError::Broken(why.to_string())))
    }

    fn chord_for(
        &mut self,
        display: &Display,
        layout: &mut Layout,
        symbol: u32,
        held: &[u32],
        group: usize,
    ) -> Result<Vec<u8>> {
        let (key, is_shifted) = match layout.find(symbol, group) {
            Some(found) => found,
            None => (self.borrow(display, layout, symbol)?, false),
        };
        if let Some(at) = self.borrowed.iter().position(|loan| loan.0 == key) {
            self.borrowed.remove(at);
            self.borrowed.push_back((key, Instant::now()));
        }
        let shift = (is_shifted && !held.contains(&key::Shift_L)).then_some(&key::Shift_L);
        let modifier = |&symbol: &u32| layout.find(symbol, 0).map(|(key, _)| key);
        let chord: Option<Vec<_>> = held.iter().chain(shift).map(modifier).chain([Some(key)]).collect();
        chord.ok_or_else(|| missed("the keyboard's layout lacks a modifier key"))
    }

    fn borrow(&mut self, display: &Display, layout: &mut Layout, symbol: u32) -> Result<u8> {
        let unused = layout.unused_keys().nth(1);
        let oldest = || {
            let (key, used) = self.borrowed.pop_front()?;
            std::thread::sleep(KEY_LOAN.saturating_sub(used.elapsed()));
            Some(key)
        };
        let key =
            unused.or_else(oldest).ok_or_else(|| missed("the keyboard has no spare key for a character"))?;
        display.x.change_keyboard_mapping(1, key, 2, &[symbol; 2])?.check()?;
        layout.set(key, &[symbol; 4]);
        self.borrowed.push_back((key, Instant::now()));
        Ok(key)
    }

    /// Leaves the layout as it was found.
    pub fn give_keys_back(&mut self, display: &Display) -> Result<()> {
        for (key, used) in self.borrowed.drain(..) {
            std::thread::sleep(KEY_LOAN.saturating_sub(used.elapsed()));
            display.x.change_keyboard_mapping(1, key, 2, &[0; 2])?.check()?;
        }
        Ok(())
    }
}

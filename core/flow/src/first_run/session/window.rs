//! Run 1 in a desktop window, where the gate rules on each input before it is given.

use super::Session;
use crate::authoring::app::Driver;
use crate::sources::lock;
use oaf_engine::first_run::Press;
use oaf_engine::ports::{Input, SurfaceError};
use oaf_model::ledger::Delivery;
use oaf_model::screen::Screen;

impl Session {
    /// The outer error: the input is no part of the task.
    pub fn give_in_window(
        &mut self,
        screen: &Screen,
        mut input: Input,
    ) -> Result<Result<(), SurfaceError>, String> {
        let is_written = self.look_at_the_store();
        let press = self.gate.admit_in_window(screen, &mut input, self.has_saved(), is_written)?;
        Ok(match (press, self.driver.clone()) {
            (Press::NotNow(why), _) => Err(SurfaceError::Missed(why)),
            (Press::Save, Driver::Window(window)) => {
                let delivery = lock(&window).save(&input, || self.permit());
                self.delivered(delivery);
                Ok(())
            }
            (_, driver) => driver.act(&input),
        })
    }

    /// The app lives on, and its next save must not take along what the agent entered.
    pub fn leave_the_window(&mut self) {
        if let Driver::Window(window) = self.driver.clone()
            && !self.look_at_the_store()
            && !self.has_saved()
        {
            lock(&window).withdraw();
        }
    }

    /// Whether it shows a write. An app that wrote by itself has then made the one save.
    fn look_at_the_store(&mut self) -> bool {
        let (watcher, notebook) = self.recorder.parts();
        watcher.read(notebook);
        let is_written = self.gate.is_a_write(notebook.changes());
        if is_written && !self.has_saved() {
            let _ = self.permit();
            self.delivered(Delivery::Unknown { why: "the app wrote before its save was pressed".to_owned() });
        }
        is_written
    }
}

//! What must be out of the way before a step aims: a banner that was taught is dismissed, and a
//! dialog that was not is a stop.

use super::act;
use crate::ports::{Gesture, Input, Surface};
use crate::run::Runner;
use crate::screen::locate::{label, locate};
use crate::screen::{Tree, overlay, repair};
use oaf_model::report::{Stop, StopKind};
use oaf_model::screen::Screen;
use oaf_model::workflow::Step;
use std::time::Duration;

/// Time for a banner to fade out before it is pressed again.
const FADE: Duration = Duration::from_secs(1);
const MOST_DISMISSALS: usize = 4;
/// A page that is still being drawn may yet show the control as it was taught.
const BEFORE_A_FALLBACK: Duration = Duration::from_millis(250);

/// What one wait for a control has done so far.
#[derive(Default)]
pub(super) struct Obstacles {
    /// Which banner was pressed, and when.
    dismissed: Vec<(usize, Duration)>,
    first_fallback: Option<Duration>,
}

impl Runner<'_> {
    /// The inner error is worth another look; the outer one ends the run.
    pub(super) fn clear_the_way(
        &self,
        surface: &mut dyn Surface,
        step: &Step,
        met: &mut Obstacles,
    ) -> Result<Result<(), Stop>, Stop> {
        let (tree, now) = (Tree::new(&self.screen), self.world.clock.elapsed());
        for (index, banner) in self.job.workflow.banners.iter().enumerate() {
            let presses = met.dismissed.iter().filter(|(which, _)| *which == index);
            if presses.clone().count() >= MOST_DISMISSALS || presses.clone().any(|(_, at)| now - *at < FADE) {
                continue;
            }
            let Some(control) = overlay::find(&tree, banner) else { continue };
            self.fence.begin_trial(&banner.dismiss, None);
            // A miss is no matter: a banner may stay in the page, out of sight.
            if let Ok(landed) =
                act(surface, &gesture_at(&self.screen, tree.node(control).uid, Gesture::Click))
            {
                landed?;
                met.dismissed.push((index, now));
                return Ok(Err(Stop::new(StopKind::Screen, "a banner keeps coming back")));
            }
        }
        let has_a_dialog = self.screen.nodes.iter().any(|node| node.modal || node.role.ends_with("dialog"));
        if step.target.row.is_some() && !has_a_dialog {
            return Ok(Ok(()));
        }
        let Ok(found) = locate(&tree, &step.target, &self.inputs) else { return Ok(Ok(())) };
        if found.row.is_none()
            && repair::is_a_guess(&tree, found, &step.target, &self.inputs)
            && now - *met.first_fallback.get_or_insert(now) < BEFORE_A_FALLBACK
        {
            let missing = format!("{} is not on the screen", label(&step.target, &self.inputs));
            return Ok(Err(Stop::new(StopKind::Screen, missing)));
        }
        Ok(if has_a_dialog { overlay::check(&tree, found.node, &step.target) } else { Ok(()) })
    }
}

/// An input that is no step of the program.
pub(super) fn gesture_at(screen: &Screen, uid: oaf_model::screen::Uid, gesture: Gesture) -> Input {
    Input { document: screen.document.clone(), uid, gesture, watch: Vec::new(), dialog: None }
}

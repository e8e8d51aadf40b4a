//! Tells a cookie notice or a survey from a dialog that belongs to the task.
//!
//! A banner's dismissal is no step, since it may show at any time or never. A confirmation or a
//! warning about the record stays a step, and must show where it did and say what it said.

use super::Demo;
use super::record::is_data;
use super::steps::Draft;
use crate::screen::{Tree, overlay};
use crate::text::{mentions, tidy};
use crate::value::display;
use oaf_model::target::Banner;
use oaf_model::workflow::Action;

/// What a banner is about. Entries are separated by commas.
const TOPICS: &str = "survey,feedback,newsletter,what's new,take a tour,quick tour,how are we doing,rate us,\
    rate your,how likely,your experience,your opinion,tell us,no thanks,no thank you,maybe later,umfrage,\
    sondage,encuesta";
/// Words that show it to be about the record or the save after all.
const OF_THE_TASK: &str = "warning,unsaved,duplicate,are you sure,this record,this patient,this member,\
    this customer,this client,this account,this claim,this order,the patient has";
const DISMISSALS: &str = "accept,agree,allow,ok,okay,got it,understand,understood,reject,decline,deny,necessary,\
    essential,close,dismiss,no,not now,later,skip,hide,akzeptieren,zustimmen,verstanden,ablehnen,schließen,\
    accepter,j'accepte,refuser,fermer,aceptar,rechazar,cerrar,accetta,accepteren,x";

/// Takes the dismissals out of `drafts`. The last draft is the save, so it is never one.
pub(super) fn take(demo: &Demo, drafts: &mut Vec<Draft>) -> Vec<Banner> {
    let mut banners = Vec::new();
    let mut at = 0;
    while at + 1 < drafts.len() {
        match dismissed(demo, drafts, at) {
            Some(banner) => {
                banners.extend(Some(banner).filter(|banner| !banners.contains(banner)));
                drafts.remove(at);
            }
            None => at += 1,
        }
    }
    banners
}

fn dismissed(demo: &Demo, drafts: &[Draft], at: usize) -> Option<Banner> {
    let Draft { step, event, node } = drafts.get(at)?;
    let tree = &demo.trees[*event];
    let name = step.target.name.to_lowercase();
    let dismisses = says_any(&name, DISMISSALS) || !name.chars().any(char::is_alphanumeric);
    let is_a_plain_click = step.action == Action::Click && step.dialog.is_none() && step.widget.is_none();
    if !is_a_plain_click || !dismisses || !tree.is_pressable(*node) {
        return None;
    }
    let around =
        || tree.lineage(*node).skip(1).take_while(|&up| tree.subtree(up).len() <= overlay::MOST_NODES);
    let is_on_cookies = |up: &usize| says_any(&tree.text(*up).to_lowercase(), "cookie,cookies");
    let over_the_page =
        around().filter(|&up| lies_over(tree, up)).find(|&up| tree.text(up) != tree.text(*node));
    let in_the_page = || {
        let bar = around().take(3).find(is_on_cookies).filter(|_| tree.closest(*node, &["row"]).is_none())?;
        let holds_the_task = tree.subtree(bar).any(|inside| tree.node(inside).role == "textbox");
        (!holds_the_task && !["body", "main", "html"].contains(&tree.node(bar).tag.as_str())).then_some(bar)
    };
    let banner = over_the_page.or_else(in_the_page)?;
    let text = tree.text(banner);
    let lower = text.to_lowercase().replace('’', "'").replace("no, thank", "no thank");
    // What shows before any input cannot be about a record.
    let is_unasked = at == 0 || says_any(&lower, TOPICS);
    let is_a_banner = is_on_cookies(&banner) || (is_unasked && !says_any(&lower, OF_THE_TASK));
    let is_worked_in = drafts.iter().enumerate().any(|(other, draft)| {
        let then = &demo.trees[draft.event];
        let same =
            then.by_uid(tree.node(banner).uid).filter(|_| then.screen.document == tree.screen.document);
        other != at
            && same.is_some_and(|same| then.subtree(same).contains(&draft.node) && then.text(same) == text)
    });
    let stored =
        demo.named_rows().iter().flat_map(|named| named.row.values()).map(|cell| tidy(&display(cell)));
    let given = demo.entered.iter().filter(|one| one.is_telling()).map(|one| tidy(&one.text));
    let names_the_record =
        stored.filter(|cell| is_data(cell)).chain(given).any(|value| mentions(&text, &value));
    (is_a_banner && !is_worked_in && !names_the_record).then(|| overlay::describe(tree, banner, *node))
}

fn lies_over(tree: &Tree, at: usize) -> bool {
    let node = tree.node(at);
    node.modal || node.floats || ["dialog", "alertdialog"].contains(&node.role.as_str())
}

fn says_any(text: &str, phrases: &str) -> bool {
    phrases.split(',').any(|phrase| mentions(text, phrase))
}

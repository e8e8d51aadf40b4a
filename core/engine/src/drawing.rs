//! A program as boxes and arrows. The page, the Mermaid text and the JSON all come from this.

use crate::graph::condition;
use crate::judge::words;
use crate::text::quoted;
use oaf_model::composition::Composition;
use oaf_model::target::Subject;
use oaf_model::variants::{Theme, VariantSet};
use oaf_model::workflow::{Action, Step, When, Workflow};
use serde::Serialize;

/// One program, or one child or variant of a bundle that is made of several.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    pub title: String,
    /// When it runs, and what it is handed.
    pub notes: Vec<String>,
    pub blocks: Vec<Block>,
}

/// Steps that are all taken or all passed over.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Block {
    pub condition: Option<String>,
    pub repeats: bool,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    /// Made here, so it is safe in any syntax.
    pub id: String,
    /// `action`, `branch`, `loop`, `child_bundle` or `terminal`.
    pub kind: &'static str,
    pub title: String,
    pub step_id: String,
    pub saves: bool,
    /// What must hold before it acts.
    pub identity: Vec<String>,
    /// What the store must show afterwards.
    pub effects: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    pub source: String,
    pub target: String,
    pub label: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Drawing {
    pub name: String,
    pub params: Vec<String>,
    /// A run takes one of the parts, and not each in turn.
    pub is_a_choice: bool,
    pub parts: Vec<Part>,
    /// Holds no recorded text or value.
    pub is_bare: bool,
}

impl Drawing {
    pub fn of(whole: &Workflow, programs: &[&Workflow], is_bare: bool) -> Self {
        let mut count = 0;
        let part = |program: &&Workflow| {
            let steps = program.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.then));
            let mut blocks: Vec<Block> = Vec::new();
            let mut head: Option<&When> = None;
            for step in steps.filter(|step| !step.implied || step.saves()) {
                let goes_on = match (&step.when, head) {
                    (None, None) | (Some(When::After(_)), Some(_)) => !blocks.is_empty(),
                    (Some(When::EachLine { .. }), Some(When::EachLine { .. })) => true,
                    _ => false,
                };
                if !goes_on {
                    head = step.when.as_ref();
                    let repeats = matches!(head, Some(When::EachLine { .. }));
                    let bare = if repeats { "for each line" } else { "in some runs" };
                    let condition = condition(step).map(|told| if is_bare { bare.to_owned() } else { told });
                    blocks.push(Block { condition, repeats, nodes: Vec::new() });
                }
                count += 1;
                blocks.last_mut().into_iter().for_each(|block| block.nodes.push(node(step, count, is_bare)));
            }
            let looped = program.for_each.iter().map(|_| "once for each row of a list".to_owned());
            Part { blocks, notes: looped.collect(), ..Part::default() }
        };
        let secrets = whole.secret_params.iter().map(|name| format!("{name} (secret)"));
        Self {
            name: if is_bare { "Program".to_owned() } else { whole.name.clone() },
            params: whole.param_specs.keys().cloned().chain(secrets).filter(|_| !is_bare).collect(),
            is_a_choice: false,
            parts: programs.iter().map(part).collect(),
            is_bare,
        }
    }

    pub fn as_a_chain(&mut self, plan: &Composition) {
        for ((part, child), number) in self.parts.iter_mut().zip(&plan.children).zip(1..) {
            part.title = if self.is_bare { format!("Program {number}") } else { child.name.clone() };
            let handed = plan.handoffs.iter().filter(|it| it.to_child == child.name && !self.is_bare);
            part.notes.extend(
                handed
                    .map(|it| format!("<{}> is {}.{}, once confirmed", it.target, it.from_child, it.source)),
            );
            if !child.allowed_halt_classes.is_empty() {
                part.notes
                    .push(format!("passed over if it ends {}", child.allowed_halt_classes.join(" or ")));
            }
        }
    }

    pub fn as_variants(&mut self, set: &VariantSet) {
        self.is_a_choice = true;
        for ((part, variant), number) in self.parts.iter_mut().zip(&set.variants).zip(1..) {
            if self.is_bare {
                part.title = format!("Variant {number}");
                continue;
            }
            let (when, notes) = (&variant.when, &mut part.notes);
            part.title.clone_from(&variant.program.name);
            let listed =
                |values: &[String]| values.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" or ");
            notes.extend(
                when.inputs.iter().map(|(name, values)| format!("if <{name}> is {}", listed(values))),
            );
            notes.extend(
                when.theme.map(|it| {
                    format!("if the screen is {}", if it == Theme::Dark { "dark" } else { "light" })
                }),
            );
            notes.extend(when.text_present.iter().map(|text| format!("if the screen says {}", quoted(text))));
            notes.extend(
                when.text_absent.iter().map(|text| format!("unless the screen says {}", quoted(text))),
            );
        }
    }

    /// The same as one flat graph.
    pub fn graph(&self) -> (Vec<Node>, Vec<Edge>) {
        let mut graph = Graph::default();
        let marker = |id: String, kind, title: String| Node { id, kind, title, ..Node::default() };
        graph.add(marker("start".into(), "terminal", "Start".into()));
        let (start, mut ends) = (graph.open.clone(), Vec::new());
        for (at, part) in self.parts.iter().enumerate() {
            if self.is_a_choice {
                graph.open.clone_from(&start);
            }
            let heading: Vec<_> = std::iter::once(&part.title)
                .chain(&part.notes)
                .filter(|it| !it.is_empty())
                .cloned()
                .collect();
            if !heading.is_empty() {
                graph.add(marker(format!("p{at}"), "child_bundle", heading.join("; ")));
            }
            for (number, block) in part.blocks.iter().enumerate() {
                let fork = format!("p{at}b{number}");
                if let Some(condition) = &block.condition {
                    graph.add(marker(
                        fork.clone(),
                        if block.repeats { "loop" } else { "branch" },
                        condition.clone(),
                    ));
                    graph.open = vec![(fork.clone(), "yes")];
                }
                block.nodes.iter().for_each(|node| graph.add(node.clone()));
                if block.repeats {
                    graph.join(&fork);
                }
                graph.open.extend(
                    block.condition.iter().map(|_| (fork.clone(), if block.repeats { "done" } else { "no" })),
                );
            }
            if self.is_a_choice {
                ends.append(&mut graph.open);
            }
        }
        graph.open.append(&mut ends);
        graph.add(marker("finish".into(), "terminal", "Done".into()));
        (graph.nodes, graph.edges)
    }
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// Arrows that lead to whatever comes next.
    open: Vec<(String, &'static str)>,
}

impl Graph {
    fn join(&mut self, target: &str) {
        let edge = |(source, label)| Edge { source, target: target.to_owned(), label };
        self.edges.extend(self.open.drain(..).map(edge));
    }

    fn add(&mut self, node: Node) {
        self.join(&node.id);
        self.open.push((node.id.clone(), ""));
        self.nodes.push(node);
    }
}

fn node(step: &Step, number: usize, is_bare: bool) -> Node {
    let keys = step.target.row.iter().flat_map(|row| &row.keys);
    let row = keys.map(|key| format!("Exactly one row shows {}", words::value(&key.value)));
    let shown = step.shows.iter().map(|shown| match &shown.what {
        Subject::Key(value) | Subject::Value(value) => format!("The screen shows {}", words::value(value)),
        Subject::Fact(name) => format!("The screen shows the chosen row's {name}"),
    });
    let mut node = Node {
        id: format!("n{number}"),
        kind: "action",
        title: step.intent.clone(),
        step_id: step.id.clone(),
        saves: step.saves(),
        identity: row.chain(shown).collect(),
        effects: step.effects.iter().map(words::claim).chain(step.audit.iter().map(words::audit)).collect(),
    };
    if is_bare {
        let verb = match step.action {
            _ if step.saves() => "Save",
            Action::Click | Action::DoubleClick => "Click",
            Action::Type => "Type a value",
            Action::SelectOption | Action::SetChecked => "Choose",
            Action::Key => "Press a key",
            Action::Scroll => "Scroll",
        };
        (node.title, node.step_id) = (verb.to_owned(), String::new());
        node.identity = node.identity.iter().take(1).map(|_| "The record is confirmed".to_owned()).collect();
        node.effects = node.effects.iter().take(1).map(|_| "The store is read back".to_owned()).collect();
    }
    node
}

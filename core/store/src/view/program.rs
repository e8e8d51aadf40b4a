//! A program's drawing as a page, as Mermaid or as JSON.

use super::html::{shell, value};
use super::visible;
use maud::{Markup, PreEscaped, html};
use oaf_engine::drawing::{Drawing, Node};

const STYLE: &str = include_str!("program.css");

pub fn page(drawing: &Drawing) -> String {
    let main = html! {
        style { (PreEscaped(STYLE)) }
        main.wide[drawing.is_a_choice] {
            h1 { (value(&drawing.name)) }
            @if !drawing.params.is_empty() {
                p.params { "It takes " @for name in &drawing.params { span.tag.plain { (value(name)) } " " } }
            }
            @if drawing.is_a_choice { p { "Each entry gets exactly one of these, or is refused." } }
            div.parts.choice[drawing.is_a_choice] {
                @for part in &drawing.parts {
                    section {
                        @if !part.title.is_empty() { h2 { (value(&part.title)) } }
                        @for note in &part.notes { p.quiet { (value(note)) } }
                        div.flow {
                            @for block in &part.blocks {
                                @if let Some(condition) = &block.condition {
                                    div.fork {
                                        p.when { (if block.repeats { "↻ " } else { "◇ " }) (value(condition)) }
                                        @for node in &block.nodes { (step(node)) }
                                    }
                                } @else {
                                    @for node in &block.nodes { (step(node)) }
                                }
                            }
                        }
                    }
                }
            }
            footer { "A step that cannot be confirmed stops the run. This page loads nothing and sends nothing." }
        }
    };
    shell(&drawing.name, &main)
}

fn step(node: &Node) -> Markup {
    html! {
        div.node.save[node.saves] {
            @for check in &node.identity { p.check { span.tag.plain { "first" } " " (value(check)) } }
            p { b { (value(&node.title)) } @if node.saves { " " span.tag.safe { "saves, once" } } }
            @for check in &node.effects { p.check { span.tag.good { "then" } " " (value(check)) } }
            @if node.saves && node.effects.is_empty() { p.check { span.tag.bad { "no record check" } } }
        }
    }
}

pub fn mermaid(drawing: &Drawing) -> String {
    let (nodes, edges) = drawing.graph();
    let mut text = "flowchart TD\n".to_owned();
    for node in &nodes {
        let (open, close) = match node.kind {
            "terminal" => ("([", "])"),
            "branch" | "loop" => ("{{", "}}"),
            "child_bundle" => ("[[", "]]"),
            _ => ("[", "]"),
        };
        let lines = node.identity.iter().chain([&node.title]).chain(&node.effects);
        let label = lines.map(|line| mermaid_text(line)).collect::<Vec<_>>().join("<br/>");
        text +=
            &format!("  {}{open}\"{label}\"{close}{}\n", node.id, if node.saves { ":::save" } else { "" });
    }
    for edge in &edges {
        let label = if edge.label.is_empty() { String::new() } else { format!("|{}|", edge.label) };
        text += &format!("  {} -->{label} {}\n", edge.source, edge.target);
    }
    text + "  classDef save stroke:#855400,stroke-width:3px\n"
}

/// Mermaid reads quotes, markup, Markdown and directives inside a label, so all but plain marks are entity codes.
fn mermaid_text(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " ,.-=/()'".contains(c);
    visible(text)
        .chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

pub fn json(drawing: &Drawing) -> String {
    let (nodes, edges) = drawing.graph();
    let bundle = serde_json::json!({"name": drawing.name, "params": drawing.params});
    format!(
        "{:#}\n",
        serde_json::json!({"drawing_format": 1, "bundle": bundle, "nodes": nodes, "edges": edges})
    )
}
